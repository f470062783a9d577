import { type Client, ProtocolError, type RequestOptions } from "@modelcontextprotocol/client";
import { TASKS_EXTENSION_ID } from "@modelcontextprotocol/client/ext/tasks";
import { z } from "zod";
import type { Json, JsonObject } from "../../../core/json.ts";
import { MCP_SERVER_NAME } from "../../../core/mcp-status.ts";
import { followPointer } from "../../../sandbox/shape.ts";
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

const promptArgument = z.object({ name: z.string().min(1), required: flag });
const prompt = z.object({ name: z.string().min(1), description: note, arguments: z.array(promptArgument).catch([]) });

export type ListedPrompt = z.output<typeof prompt>;

export interface ListedTool extends z.output<typeof tool> {
  /** Whether the server may make a task of a call to it. */
  mayBeTask: boolean;
  /** References that pointed to nothing, and that its schemas no longer hold. */
  danglingRefs: string[];
}
export type ListedResource = z.output<typeof resource> | z.output<typeof template>;

export interface Listing {
  tools: ListedTool[];
  hasResources: boolean;
  hasPrompts: boolean;
  instructions: string | undefined;
  /** It is `perdure mcp serve`, whose tools are left out: a script that called them could call itself without end. */
  isPerdure?: true;
}

const page = z.looseObject({ nextCursor: z.union([z.string(), z.number()]).optional().catch(undefined) });

async function listAll<Entry>(
  client: Client,
  list: { method: string; key: string; entry: z.ZodType<Entry> },
  options: RequestOptions,
): Promise<Entry[]> {
  const { method, key, entry } = list;
  const entries = new Map<string, unknown>();
  const seen = new Set<string | number>();
  for (let cursor: string | number | undefined; ;) {
    const request = { method, params: cursor === undefined ? {} : { cursor } };
    // An empty cursor is a cursor like any other. A server that means "no more" by it refuses it, or starts again.
    const listed: z.output<typeof page> = await client.request(request, page, options).catch((error: unknown) => {
      if (cursor === "" && error instanceof ProtocolError) return {};
      throw error;
    });
    for (const item of [listed[key]].flat()) entries.set(JSON.stringify(item), item);
    cursor = listed.nextCursor;
    if (cursor === undefined || seen.has(cursor)) break;
    if (seen.add(cursor).size >= MAX_PAGES) throw new ToolError(`Its ${method} goes on past ${MAX_PAGES} pages.`);
  }
  return [...entries.values()].flatMap((item) => entry.safeParse(item).data ?? []);
}

function methodNotFound(error: { code?: unknown }): never[] {
  if (error.code === -32601) return [];
  throw error;
}

export async function listTools(client: Client, options: RequestOptions): Promise<Listing> {
  if (client.getServerVersion()?.name === MCP_SERVER_NAME)
    return { tools: [], hasResources: false, hasPrompts: false, instructions: undefined, isPerdure: true };
  const { tools, resources, prompts, tasks, extensions } = client.getServerCapabilities() ?? {};
  const list = (): Promise<z.output<typeof tool>[]> =>
    listAll(client, { method: "tools/list", key: "tools", entry: tool }, options);
  // A server that declares nothing has probably forgotten to.
  const listed = tools ? await list() : resources || prompts ? [] : await list().catch(methodNotFound);
  const mayBeTask = ({ execution: { taskSupport } }: z.output<typeof tool>): boolean =>
    client.getProtocolEra() === "modern"
      ? extensions?.[TASKS_EXTENSION_ID] !== undefined
      : taskSupport === "required" || (taskSupport === "optional" && tasks?.requests?.tools?.call !== undefined);
  return {
    tools: [...new Map(listed.map((entry) => [entry.name, entry])).values()].map((entry) => {
      const dangling = new Set<string>();
      const inputSchema = withoutDanglingRefs(entry.inputSchema, dangling);
      const outputSchema = entry.outputSchema && withoutDanglingRefs(entry.outputSchema, dangling);
      return { ...entry, inputSchema, outputSchema, mayBeTask: mayBeTask(entry), danglingRefs: [...dangling] };
    }),
    hasResources: Boolean(resources),
    hasPrompts: Boolean(prompts),
    instructions: client.getInstructions()?.trim(),
  };
}

/** A reference to nothing would stop the whole schema from being checked. Each one is dropped, and added to `found`. */
function withoutDanglingRefs(schema: JsonObject, found: Set<string>): JsonObject {
  const text = JSON.stringify(schema);
  // Below an `$id`, a pointer starts at that part and not at the top.
  if (!text.includes('"$ref"') || text.split('"$id"').length > (schema.$id ? 2 : 1)) return schema;
  return JSON.parse(text, (key, value: Json) => {
    const isPointer = key === "$ref" && typeof value === "string" && value.startsWith("#/");
    return isPointer && followPointer(schema, value) === undefined ? void found.add(value) : value;
  }) as JsonObject;
}

export async function listResources(client: Client, options: RequestOptions): Promise<ListedResource[]> {
  const lists = await Promise.all([
    listAll(client, { method: "resources/list", key: "resources", entry: resource }, options).catch(methodNotFound),
    listAll(client, { method: "resources/templates/list", key: "resourceTemplates", entry: template }, options).catch(
      methodNotFound,
    ),
  ]);
  return lists.flat();
}

export function listPrompts(client: Client, options: RequestOptions): Promise<ListedPrompt[]> {
  return listAll(client, { method: "prompts/list", key: "prompts", entry: prompt }, options).catch(methodNotFound);
}
