import { z } from "zod";
import type { Json } from "../../../core/json.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { builtIn, type Tool, ToolError } from "../../engine/tool.ts";
import type { Pool } from "./pool.ts";
import { resourceValue } from "./results.ts";

const resourceEntry = z.object({
  server: z.string(),
  uri: z.string().describe("A template, with {parts} to fill in, when `template` is true"),
  template: z.boolean(),
  name: z.string(),
  description: z.string(),
  mime_type: z.string(),
});

/** `list_resources` and `get_resource`, over the servers that have resources. */
export function resourceTools(pool: Pool, servers: [string, McpServer][]): Tool[] {
  const names = servers.map(([name]) => name);
  const server = z.enum(names);
  const common = { source: "mcp", effects: ["read" as const], recovery: "repeat" as const, timeoutMs: 0 };
  const chosen = (wanted: string | undefined): [string, McpServer][] =>
    servers.filter(([name]) => wanted === undefined || name === wanted);

  return [
    builtIn({
      ...common,
      name: "list_resources",
      description: "Lists the resources of one MCP server, or of all.",
      input: z.strictObject({ server: server.optional() }),
      output: z.array(resourceEntry),
      async run(args, call): Promise<Json> {
        const lists = chosen(args.server).map(async ([name, settings]) => {
          const listed = await pool.run(name, settings, call, (connection) => connection.listResources(call));
          return listed.map((entry): z.output<typeof resourceEntry> => ({
            server: name,
            uri: "uri" in entry ? entry.uri : entry.uriTemplate,
            template: !("uri" in entry),
            name: entry.name ?? "",
            description: entry.description ?? "",
            mime_type: entry.mimeType ?? "",
          }));
        });
        return (await Promise.all(lists)).flat();
      },
    }),
    builtIn({
      ...common,
      name: "get_resource",
      description: "Reads an MCP resource: text as a string, a blob as a media handle, a mixture as { text, media }.",
      input: z.strictObject({ server: names.length > 1 ? server : server.optional(), uri: z.string() }),
      media: "handles",
      summarize: ({ uri }) => uri,
      async run(args, call): Promise<Json> {
        const [only, another] = chosen(args.server);
        if (!only || another) throw new ToolError(`Say which server has it, in "server": ${names.join(", ")}.`);
        return resourceValue(
          await pool.run(...only, call, (connection) => connection.readResource(args.uri, call)),
          call,
        );
      },
    }),
  ];
}
