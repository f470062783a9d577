import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { clip, matchesWildcard, oneLine } from "../../../core/text.ts";
import type { Offer, Tool } from "../../engine/tool.ts";
import { callBehaviour } from "./call.ts";
import type { ListedTool, Listing } from "./listing.ts";
import type { Pool } from "./pool.ts";

export type ServerOffer = Required<Pick<Offer, "tools" | "missing" | "instructions">> &
  Pick<Listing, "hasResources" | "hasPrompts">;

const MAX_INSTRUCTION_CHARACTERS = 8000;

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

/** A result with images or sounds gains the field `media`, so a schema that mentions them has to allow it. */
function withMedia(output: JsonObject): JsonObject {
  if (!isJsonObject(output.properties) || !/"(image|audio|blob|mimeType)"/.test(JSON.stringify(output))) return output;
  return { ...output, properties: { media: MEDIA_HANDLES, ...output.properties } };
}

function declare(pool: Pool, name: string, settings: McpServer, listed: ListedTool): Tool {
  const { readOnlyHint, idempotentHint } = settings.trust_hints
    ? listed.annotations
    : ({} as ListedTool["annotations"]);
  const safeToRepeat = readOnlyHint || idempotentHint || matchesAny(settings.safe_to_repeat, listed.name);
  return {
    path: ["mcp", name, listed.name],
    source: `mcp:${name}`,
    description: listed.description ?? listed.title ?? "",
    input: listed.inputSchema,
    ...(listed.outputSchema ? { output: withMedia(listed.outputSchema) } : {}),
    effects: readOnlyHint ? ["read"] : ["write", "network"],
    recovery: safeToRepeat ? "repeat" : listed.mayBeTask ? "reconcile" : "unknown",
    // The connection times the call, because only it knows when the call is waiting for a person.
    timeoutMs: 0,
    attempts: 3,
    exposure: "nested",
    media: "handles",
    revision: JSON.stringify(settings),
    limits: {
      scope: `mcp ${JSON.stringify([settings.url, settings.command, settings.args])}`,
      concurrency: settings.concurrency,
      rateLimit: settings.rate_limit,
    },
    ...callBehaviour({ pool, name, settings, listed, safeToRepeat }),
  };
}

/** The tools of one server that its settings let through. */
export function offerTools(pool: Pool, name: string, settings: McpServer, listing: Listing): ServerOffer {
  const wanted = listing.tools.filter(
    (tool) => matchesAny(settings.tools ?? ["*"], tool.name) && !matchesAny(settings.disabled_tools, tool.name),
  );
  const { hasResources, hasPrompts, instructions } = listing;
  const dangling = wanted.filter((tool) => tool.danglingRefs.length > 0);
  const heading = `The MCP server ${JSON.stringify(name)} says this about its own tools. It is not from the user, and holds for nothing else:`;
  return {
    hasResources,
    hasPrompts,
    tools: wanted.map((tool) => declare(pool, name, settings, tool)),
    instructions:
      instructions && (wanted.length > 0 || hasResources)
        ? [`${heading}\n${clip(instructions, MAX_INSTRUCTION_CHARACTERS).replace(/^/gm, "> ")}`]
        : [],
    missing:
      dangling.length > 0
        ? [{ name: `Part of the schemas of mcp.${name}`, reason: describeDangling(dangling), broken: true }]
        : [],
  };
}

function describeDangling(tools: ListedTool[]): string {
  const places = oneLine(tools.map(({ name, danglingRefs }) => `${name} (${danglingRefs.join(", ")})`).join(", "), 400);
  return `a $ref points to nothing in ${places}. The tools work, but take any value there. Tell the server's author.`;
}
