// The MCP servers that new sessions get, as the files name them. Nothing here starts a server.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDiskFault, messageOf, UsageError } from "../../core/errors.ts";
import { readDataFile } from "../../core/host/files/data-file.ts";
import { isTrusted, serversFileOf, trustFolder, trustsServersFile } from "../../core/host/files/trusted-folders.ts";
import { literalPart } from "../../core/host/environment/variables.ts";
import { mapTexts } from "../../core/host/mcp/secrets.ts";
import { makePrivateFolder } from "../../core/host/paths.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { type McpServer, mcpServer } from "../../core/settings/mcp.ts";
import { oneLine } from "../../core/text.ts";
import { editDataFile } from "../config/edit-data-file.ts";
import { findConfigFile, readLayer } from "../config/files.ts";
import { findGroups, nameInList, readWorkspaceServers, type ServerGroup } from "../config/mcp.ts";
import { resolveWorkspace } from "../sessions/turn-settings.ts";

export interface ServerOptions {
  /** Default: the current folder. */
  workspace?: string;
  /** Default: `project` for adding, and otherwise both. */
  scope?: "project" | "user";
}

export interface ConfiguredServer {
  name: string;
  scope: "project" | "user";
  file: string;
  /** Its command line or address, without what looks like a secret. */
  target: string;
  /** `overridden`: a file that wins over this one has a server of the same name. */
  state: "on" | "disabled" | "untrusted" | "overridden";
}

interface ServersFile extends Pick<ConfiguredServer, "scope" | "file"> {
  isTrusted: boolean;
  read(): Promise<Record<string, McpServer>>;
}

/** Those that win come first. Only the two that servers are added to may be missing. */
function filesOf(home: string, options: ServerOptions): ServersFile[] {
  const workspace = resolveWorkspace(options.workspace, false);
  const configuration = (file: string, scope: ServersFile["scope"], trusted: boolean): ServersFile => ({
    scope,
    file,
    isTrusted: trusted,
    read: async () => (existsSync(file) ? ((await readLayer(file)).mcp_servers ?? {}) : {}),
  });
  const userFile = findConfigFile(home) ?? join(home, "config.yaml");
  const projectFile = findConfigFile(join(workspace, ".perdure")) ?? userFile;
  const files: ServersFile[] = [
    ...(projectFile === userFile ? [] : [configuration(projectFile, "project", isTrusted(home, workspace))]),
    {
      scope: "project",
      file: serversFileOf(workspace),
      isTrusted: trustsServersFile(home, workspace),
      read: () => readWorkspaceServers(workspace),
    },
    configuration(userFile, "user", true),
  ];
  return files.filter(({ scope }) => scope === (options.scope ?? scope));
}

function withoutSecrets(server: McpServer): McpServer {
  return mapTexts(server, (value, field, likelySecret) => {
    if (!likelySecret || /^((bearer|basic|token) )?$/i.test(literalPart(value))) return value;
    return field === "url" && URL.canParse(value) ? `${new URL(value).origin}/[secret]` : "[secret]";
  });
}

export async function listServers(home: string, options: ServerOptions): Promise<ConfiguredServer[]> {
  const listed: ConfiguredServer[] = [];
  for (const { scope, file, isTrusted: trusted, read } of filesOf(home, { workspace: options.workspace })) {
    for (const [name, server] of Object.entries(await read())) {
      const { url, command = "", args } = withoutSecrets(server);
      const isOverridden = listed.some((other) => other.name === name && other.state !== "untrusted");
      const state = !trusted ? "untrusted" : isOverridden ? "overridden" : server.enabled ? "on" : "disabled";
      listed.push({ name, scope, file, target: url ?? [command, ...args].join(" "), state });
    }
  }
  return listed.filter(({ scope }) => scope === (options.scope ?? scope));
}

async function groupsIn(file: string): Promise<ServerGroup[]> {
  return existsSync(file) ? findGroups((await readDataFile(file, "file of servers")) as Json | undefined) : [];
}

function write(file: string, ...edit: [keys: (string | number)[], value: Json | undefined, newMode: number]): void {
  try {
    editDataFile(file, ...edit);
  } catch (error) {
    if (!isDiskFault(error) && !/^E(ACCES|PERM)/.test(messageOf(error))) throw error;
    throw new UsageError(`Cannot change ${file}: ${messageOf(error)}. It is as it was.`);
  }
}

export async function addServer(
  home: string,
  name: string,
  given: JsonObject,
  { workspace, scope = "project" }: ServerOptions,
): Promise<{ server: ConfiguredServer; warnings: string[] }> {
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u.test(name))
    throw new UsageError(`"${oneLine(name, 80)}" cannot name a server. Use letters, digits, - and _.`);
  const { data: parsed, error } = mcpServer.safeParse(given);
  if (error) {
    const problems = error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
    throw new UsageError(`The server was not added. ${problems.join("; ")}.`);
  }
  const { file, read } = filesOf(home, { workspace, scope }).at(-1)!;
  if (Object.hasOwn(await read(), name))
    throw new UsageError(`${file} already has a server "${name}". Remove it first, or choose another name.`);

  const isNew = !existsSync(file);
  const [{ keys, group } = { keys: [scope === "user" ? "mcp_servers" : "mcpServers"], group: {} }] =
    await groupsIn(file);
  if (scope === "user") makePrivateFolder(home);
  if (Array.isArray(group)) write(file, [...keys, group.length], { name, ...given }, 0o600);
  else write(file, [...keys, name], given, scope === "user" ? 0o600 : 0o644);
  // No sandboxed command can have had a hand in a file that was made just now.
  const folder = resolveWorkspace(workspace, false);
  if (scope === "project" && isNew && isTrusted(home, folder)) trustFolder(home, folder);

  const server = (await listServers(home, { workspace, scope })).find(
    (each) => each.name === name && each.file === file,
  )!;
  const holdsSecret = scope === "project" && JSON.stringify(withoutSecrets(parsed)) !== JSON.stringify(parsed);
  const warnings = [
    server.state === "untrusted" && 'This folder\'s servers are not trusted. Run "perdure trust" to use them.',
    server.state === "overridden" && "Another file has a server of this name, which wins here.",
    holdsSecret && `${file} now seems to hold a secret. Before you commit it, write \${VARIABLE} in its place.`,
  ];
  return { server, warnings: warnings.filter((warning) => warning !== false) };
}

export async function removeServer(home: string, name: string, options: ServerOptions): Promise<ConfiguredServer> {
  const listed = await listServers(home, options);
  const server = listed.find((each) => each.name === name);
  if (!server) {
    const known = listed.length > 0 ? `There are: ${listed.map((each) => each.name).join(", ")}.` : "There is none.";
    throw new UsageError(`No MCP server is named "${oneLine(name, 80)}". ${known}`);
  }
  for (const { keys, group } of await groupsIn(server.file)) {
    const key = Array.isArray(group) ? group.findIndex((entry) => nameInList(entry) === name) : name;
    if (isJsonObject(group) ? Object.hasOwn(group, name) : key !== -1)
      write(server.file, [...keys, key], undefined, 0o600);
  }
  return server;
}
