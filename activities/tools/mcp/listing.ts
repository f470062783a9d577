import type { Client, RequestOptions } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { JsonObject } from "../../../core/json.ts";
import { ToolError } from "../../engine/tool.ts";

const MAX_PAGES = 5000;

const note = z.string().optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);
const schema = z.record(z.string(), z.custom<JsonObject[string]>());

// The SDK refuses a whole list for one malformed entry. Here a broken part costs only itself.
const tool = z.object({
  name: z.string().min(1),
  title: note,
  description: note,
  inputSchema: schema.catch({ type: "object", additionalProperties: true }),
  outputSchema: schema.optional().catch(undefined),
  annotations: z.object({ readOnlyHint: flag, idempotentHint: flag }).catch({}),
  execution: z.object({ taskSupport: note }).catch({}),
});
const about = { name: note, description: note, mimeType: note };
const resource = z.object({ uri: z.string(), ...about });
const template = z.object({ uriTemplate: z.string(), ...about });

export type ListedTool = z.output<typeof tool>;
export type ListedResource = z.output<typeof resource> | z.output<typeof template>;

export interface Listing {
  tools: ListedTool[];
  hasResources: boolean;
}

async function listAll<Entry>(
  client: Client,
  list: { method: string; key: string; entry: z.ZodType<Entry> },
  options: RequestOptions,
): Promise<Entry[]> {
  const { method, key, entry } = list;
  const pages: unknown[] = [];
  const seen = new Set<string>();
  for (let cursor: string | undefined; ;) {
    const request = { method, params: cursor ? { cursor } : {} };
    const page = await client.request(request, z.looseObject({ nextCursor: note }), options);
    pages.push(page[key]);
    cursor = page.nextCursor;
    if (!cursor || seen.has(cursor)) return pages.flat().flatMap((item) => entry.safeParse(item).data ?? []);
    if (seen.add(cursor).size >= MAX_PAGES) throw new ToolError(`Its ${method} goes on past ${MAX_PAGES} pages.`);
  }
}

export async function listTools(client: Client, options: RequestOptions): Promise<Listing> {
  const { tools, resources } = client.getServerCapabilities() ?? {};
  const listed = tools ? await listAll(client, { method: "tools/list", key: "tools", entry: tool }, options) : [];
  return { tools: [...new Map(listed.map((entry) => [entry.name, entry])).values()], hasResources: Boolean(resources) };
}

export async function listResources(client: Client, options: RequestOptions): Promise<ListedResource[]> {
  const methodNotFound = (error: { code?: unknown }): never[] => {
    if (error.code === -32601) return [];
    throw error;
  };
  const lists = await Promise.all([
    listAll(client, { method: "resources/list", key: "resources", entry: resource }, options).catch(methodNotFound),
    listAll(client, { method: "resources/templates/list", key: "resourceTemplates", entry: template }, options).catch(
      methodNotFound,
    ),
  ]);
  return lists.flat();
}
