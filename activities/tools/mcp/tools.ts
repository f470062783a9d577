import { hideSecrets } from "../../../core/host/mcp/secrets.ts";
import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { matchesWildcard } from "../../../core/text.ts";
import type { Offer, Tool } from "../../engine/tool.ts";
import type { ListedTool, Listing } from "./listing.ts";
import type { Pool } from "./pool.ts";
import { errorText, serverError, toolValue } from "./results.ts";

export type ServerOffer = Required<Pick<Offer, "tools" | "missing">> & { hasResources: boolean };

const MEDIA_HANDLES: JsonObject = {
  type: "array",
  items: {
    type: "object",
    properties: { media: { type: "string" }, mime_type: { type: "string" }, bytes: { type: "integer" } },
    required: ["media", "mime_type", "bytes"],
  },
};

function matchesAny(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => matchesWildcard(pattern, name));
}

/** A result that speaks of media gets handles beside its own fields, and the type check has to allow them. */
function withMedia(output: JsonObject): JsonObject {
  if (!isJsonObject(output.properties) || !/"(image|audio|blob|mimeType)"/.test(JSON.stringify(output))) return output;
  return { ...output, properties: { media: MEDIA_HANDLES, ...output.properties } };
}

function declare(pool: Pool, name: string, settings: McpServer, listed: ListedTool): Tool {
  const { readOnlyHint, idempotentHint } = settings.trust_hints
    ? listed.annotations
    : ({} as ListedTool["annotations"]);
  const repeats = readOnlyHint || idempotentHint || matchesAny(settings.safe_to_repeat, listed.name);
  return {
    path: ["mcp", name, listed.name],
    source: `mcp:${name}`,
    description: listed.description ?? listed.title ?? "",
    input: listed.inputSchema,
    ...(listed.outputSchema ? { output: withMedia(listed.outputSchema) } : {}),
    effects: readOnlyHint ? ["read"] : ["write", "network"],
    recovery: repeats ? "repeat" : "unknown",
    // The connection keeps the limit, because it knows when a call waits for a person.
    timeoutMs: 0,
    attempts: 3,
    exposure: "nested",
    run: (args, call) =>
      pool.run(name, settings, call, async (connection, server) => {
        const result = await connection.callTool(listed, args, call);
        if (result.isError) throw serverError(hideSecrets(server, errorText(result)));
        return toolValue(result, listed.outputSchema !== undefined, call);
      }),
  };
}

/** The tools of one server that its settings let through. */
export function offerTools(pool: Pool, name: string, settings: McpServer, listing: Listing): ServerOffer {
  const wanted = listing.tools.filter(
    (tool) => matchesAny(settings.tools ?? ["*"], tool.name) && !matchesAny(settings.disabled_tools, tool.name),
  );
  const needsTasks = (tool: ListedTool): boolean => tool.execution.taskSupport === "required";
  return {
    hasResources: listing.hasResources,
    tools: wanted.filter((tool) => !needsTasks(tool)).map((tool) => declare(pool, name, settings, tool)),
    missing: wanted.filter(needsTasks).map((tool) => ({
      name: `mcp.${name}.${tool.name}`,
      reason: "It runs only as an MCP task, which Perdure does not support.",
    })),
  };
}
