import { existsSync, statSync } from "node:fs";
import { UsageError } from "../../core/errors.ts";
import { isJsonObject, type Json } from "../../core/json.ts";
import { isServerText, mcpServer, type McpServer, translateForeignServer } from "../../core/settings/mcp.ts";
import { oneLine } from "../../core/text.ts";
import { squash } from "../../core/settings/spelling.ts";
import { isNoteKey, readDataFile } from "../../core/host/files/data-file.ts";
import { serversFileOf } from "../../core/host/files/trusted-folders.ts";

const WHAT = "MCP configuration";
const EXAMPLE = '{ "mcpServers": { "NAME": { "command": "…" } } }';

function isServer(value: Json | undefined): boolean {
  const server = translateForeignServer(value);
  return isJsonObject(server) && (typeof server.command === "string" || typeof server.url === "string");
}

/** A map or a list of servers, and the keys that lead to it in its file. */
export type ServerGroup = { keys: string[]; group: Json };

/** The groups in a file, under whichever key its client uses. */
export function findGroups(file: Json | undefined, keys: string[] = []): ServerGroup[] {
  if (!isJsonObject(file)) return Array.isArray(file) ? [{ keys, group: file }] : [];
  const groups = Object.entries(file).flatMap(([key, value]): ServerGroup[] => {
    if (isServer(value)) return [];
    if (/^(mcp\.?|context)?servers$/.test(squash(key))) return [{ keys: [...keys, key], group: value ?? {} }];
    return squash(key) === "mcp" && isJsonObject(value) ? findGroups(value, [...keys, key]) : [];
  });
  if (groups.length > 0) return groups;
  // A bare map may hold notes beside its servers.
  const bare = Object.entries(file).filter(([key, value]) => isJsonObject(value) && !/^[_$]/.test(key));
  return bare.some(([, value]) => isServer(value)) ? [{ keys, group: Object.fromEntries(bare) }] : [];
}

/** The name of a server in a list. */
export function nameInList(entry: Json): Json | undefined {
  return Object.entries(isJsonObject(entry) ? entry : {}).find(([key]) => squash(key) === "name")?.[1];
}

/** The servers in a workspace's `.mcp.json`, trusted or not. The file may be missing or empty. */
export async function readWorkspaceServers(workspace: string): Promise<Record<string, McpServer>> {
  const path = serversFileOf(workspace);
  if (!existsSync(path)) return {};
  // A project could link it to a pipe or a terminal, which would never end.
  if (!statSync(path).isFile())
    throw new UsageError(`The ${WHAT} ${path} is not a regular file. Replace or remove it.`);
  const file = (await readDataFile(path, WHAT, isServerText)) as Json | undefined;
  const isEmpty = file === undefined || (isJsonObject(file) && Object.keys(file).every(isNoteKey));
  return isEmpty ? {} : serversIn(file, path);
}

/** Reads the servers from a file written for Perdure or another MCP client. Variables stay unexpanded. */
export async function readMcpConfig(path: string): Promise<Record<string, McpServer>> {
  return serversIn((await readDataFile(path, WHAT, isServerText)) as Json | undefined, path);
}

function serversIn(file: Json | undefined, path: string): Record<string, McpServer> {
  const refuse = (reason: string): UsageError => new UsageError(`Cannot use the ${WHAT} ${path}: ${reason}.`);
  const groups = findGroups(file);
  if (groups.length === 0) throw refuse(`it names no servers. Write it as ${EXAMPLE}`);

  const entries = groups.flatMap(({ group }): [string, Json][] => {
    if (isJsonObject(group)) return Object.entries(group).filter(([key]) => !isNoteKey(key));
    if (!Array.isArray(group)) throw refuse(`its servers are neither a map nor a list. Write it as ${EXAMPLE}`);
    return group.map((entry, index) => {
      const name = nameInList(entry);
      if (typeof name === "string") return [name, entry];
      throw refuse(`server ${index + 1} in the list has no "name". Give it one`);
    });
  });

  const servers = new Map<string, McpServer>();
  for (const [name, entry] of entries) {
    if (!name) throw refuse("a server has an empty name. Give it one");
    if (servers.has(name)) throw refuse(`two servers are named "${oneLine(name)}". Rename one`);
    const { data, error } = mcpServer.safeParse(translateForeignServer(entry));
    if (error) {
      const problems = error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
      throw refuse(`server "${oneLine(name)}": ${oneLine(problems.join("; "), 400)}`);
    }
    servers.set(name, data);
  }
  return Object.fromEntries(servers);
}
