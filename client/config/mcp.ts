import { UsageError } from "../../core/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { isServerText, mcpServer, type McpServer, translateForeignServer } from "../../core/settings/mcp.ts";
import { oneLine } from "../../core/text.ts";
import { squash } from "../../core/settings/spelling.ts";
import { isNoteKey, readDataFile } from "../../core/host/files/data-file.ts";

export { hoistMcpSecrets } from "../../core/host/mcp/secrets.ts";

const WHAT = "MCP configuration";
const EXAMPLE = '{ "mcpServers": { "NAME": { "command": "…" } } }';

function isServer(value: Json | undefined): boolean {
  const server = translateForeignServer(value);
  return isJsonObject(server) && (typeof server.command === "string" || typeof server.url === "string");
}

/** The maps or lists of servers in a file, under whichever key its client uses. */
function findGroups(file: JsonObject): Json[] {
  const groups = Object.entries(file).flatMap(([key, value]): Json[] => {
    if (isServer(value)) return [];
    if (/^(mcp\.?|context)?servers$/.test(squash(key))) return [value ?? {}];
    return squash(key) === "mcp" && isJsonObject(value) ? findGroups(value) : [];
  });
  if (groups.length > 0) return groups;
  // A bare map may hold notes beside its servers.
  const bare = Object.entries(file).filter(([key, value]) => isJsonObject(value) && !/^[_$]/.test(key));
  return bare.some(([, value]) => isServer(value)) ? [Object.fromEntries(bare)] : [];
}

/** Reads the servers from a file written for Perdure or another MCP client. Variables stay unexpanded. */
export async function readMcpConfig(path: string): Promise<Record<string, McpServer>> {
  const refuse = (reason: string): UsageError => new UsageError(`Cannot use the ${WHAT} ${path}: ${reason}.`);
  const file = (await readDataFile(path, WHAT, isServerText)) as Json | undefined;
  const groups = Array.isArray(file) ? [file] : isJsonObject(file) ? findGroups(file) : [];
  if (groups.length === 0) throw refuse(`it names no servers. Write it as ${EXAMPLE}`);

  const entries = groups.flatMap((group): [string, Json][] => {
    if (isJsonObject(group)) return Object.entries(group).filter(([key]) => !isNoteKey(key));
    if (!Array.isArray(group)) throw refuse(`its servers are neither a map nor a list. Write it as ${EXAMPLE}`);
    return group.map((entry, index) => {
      const name = Object.entries(isJsonObject(entry) ? entry : {}).find(([key]) => squash(key) === "name")?.[1];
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
