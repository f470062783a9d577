import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { UsageError } from "../../errors.ts";
import { type McpServer, wordsOf } from "../../settings/mcp.ts";
import { basicAuthOf } from "../network/basic-auth.ts";
import type { Environment } from "../paths.ts";
import { expandVariables } from "../environment/variables.ts";
import { readEnvFile } from "./env-file.ts";
import { mapTexts } from "./secrets.ts";

/** A server with its variables expanded and its whole environment spelt out. It holds secrets: never store or log it. */
export interface ResolvedServer extends McpServer {
  name: string;
  cwd: string;
  /** Whom it is used for. No connection, listing or login passes from one user to another. */
  user?: string;
}

/** What programs need in order to run and reach the network. A server gets any other variable only through `env`. */
const INHERITED =
  /^(HOME|LOGNAME|PATH|SHELL|USER|TMPDIR|LANG|TZ|DISPLAY|XDG_RUNTIME_DIR|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY)$/i;

/** A command with spaces is a file's path if that file exists. Otherwise the words after the program are arguments. */
function splitProgram({ command = "", args }: McpServer, cwd: string): Partial<McpServer> {
  if (!/\s/.test(command) || existsSync(resolve(cwd, command))) return {};
  const words = wordsOf(command);
  const last = words.findLastIndex((_, index) => existsSync(resolve(cwd, words.slice(0, index + 1).join(" "))));
  // A path that is not there at all stays whole, so that the error names it.
  if (last < 0 && words[0]?.includes("/")) return {};
  const length = Math.max(last + 1, 1);
  return { command: words.slice(0, length).join(" "), args: [...words.slice(length), ...args] };
}

/** Throws a `UsageError` when a variable or a file is missing. */
export function resolveServer(
  name: string,
  settings: McpServer,
  { env, workspace, user }: { env: Environment; workspace: string; user?: string },
): ResolvedServer {
  const userHome = env.HOME ?? homedir();
  const variables = {
    ...env,
    userHome,
    workspaceFolder: workspace,
    workspaceFolderBasename: basename(workspace),
    CLAUDE_PROJECT_DIR: workspace,
  };
  const server = mapTexts(settings, (text) => expandVariables(text, variables).replace(/^~(?=\/)/, () => userHome));
  if (server.url !== undefined && !(/^https?:/i.test(server.url) && URL.canParse(server.url))) {
    throw new UsageError('Its "url" is not an http:// or https:// address. Correct it.');
  }
  const inherited = Object.entries(env).filter(([key, value]) => INHERITED.test(key) && value !== undefined);
  const cwd = resolve(workspace, server.cwd ?? ".");
  return {
    ...server,
    ...splitProgram(server, cwd),
    name,
    cwd,
    user,
    env: {
      ...(Object.fromEntries(inherited.sort()) as Record<string, string>),
      ...(server.env_file ? readEnvFile(resolve(workspace, server.env_file)) : {}),
      ...server.env,
    },
  };
}

/** Where a remote server is, and the headers for each request. fetch refuses credentials in a URL, so they move. */
export function endpointOf(server: ResolvedServer): { url: URL; headers: Record<string, string> } {
  const url = new URL(server.url ?? "");
  const given = Object.entries(server.headers).filter(([, value]) => value.trim() !== "");
  const headers = Object.fromEntries(given.map(([key, value]) => [key.toLowerCase(), value]));
  if (server.bearer_token) headers.authorization ??= `Bearer ${server.bearer_token}`;
  const basic = basicAuthOf(url);
  if (basic) headers.authorization ??= basic;
  url.username = url.password = "";
  return { url, headers };
}
