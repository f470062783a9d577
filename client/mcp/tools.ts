// The four tools as the other agent's model reads them. Their size does not grow with the number of functions.
import type { ToolAnnotations } from "@modelcontextprotocol/server";
import { z } from "zod";
import { MCP_SERVER_NAME } from "../../core/mcp-status.ts";
import type { Settings } from "../../core/settings/index.ts";
import { shorten } from "../../core/text.ts";

export const DEFAULT_SECONDS = 25;
/** Clients commonly give up on a request after a minute. */
const MAX_SECONDS = 50;
const MAX_SOURCES_LENGTH = 300;

export const INSTRUCTIONS =
  "Runs durable scripts over this project's APIs and MCP servers. Use it for bulk, multi-step or long work with them: find functions with search_tools, then call them from execute_code.";

const code = z.string().min(1);
const session = z
  .string()
  .min(1)
  .max(100)
  .optional()
  .describe("An earlier session's id, or a new name. Default: the current one.");
const seconds = z
  .number()
  .min(0)
  .max(MAX_SECONDS)
  .optional()
  .describe(`How long to wait. Default: ${DEFAULT_SECONDS}.`);

const executeInput = z.strictObject({ code, session, seconds });
const searchInput = z.strictObject({
  query: z.string().max(500).optional().describe("Keywords, or a function's name"),
  limit: z.int().min(1).max(50).optional(),
});

interface Declaration<Input> {
  description: string;
  inputSchema: Input;
  annotations?: ToolAnnotations;
}

function sourcesOf({ mcp_servers, openapi }: Settings): string {
  const servers = Object.entries(mcp_servers).filter(([name, { enabled }]) => enabled && name !== MCP_SERVER_NAME);
  const names = [...Object.keys(openapi).map((name) => `api.${name}`), ...servers.map(([name]) => `mcp.${name}`)];
  return names.length > 0 ? ` Among them: ${shorten(names.join(", "), MAX_SOURCES_LENGTH)}.` : "";
}

function codeDescription({ language }: Settings): string {
  const [name, comment, seen, parallel] =
    language === "typescript"
      ? ["TypeScript", "//", "logs and returns", "Promise.all"]
      : ["Python", "#", "prints and its last expression", "asyncio.gather"];
  return `Run a ${name} script, with top-level await, that calls the functions which search_tools shows. It is type-checked first. You see only what it ${seen}, so do a whole job in one script and filter data there.
Await each call; a failure throws. ${parallel} runs calls in parallel. Variables end with the script: keep data in the session with await store(key, value) and await load(key).
The script is durable: it outlives crashes and this connection, and may sleep for days. A long one gives a handle for wait. The user is asked to approve effects.
If it fails after effects, fix it and send all of it again with the first line ${comment} @amend. Finished calls are then not repeated.`;
}

export function searchTool(settings: Settings): Declaration<typeof searchInput> {
  return {
    description: `Find the functions that scripts can call, and get their signatures.${sourcesOf(settings)} With no query: an overview, and the rules of scripts.`,
    inputSchema: searchInput,
    annotations: { readOnlyHint: true },
  };
}

export function executeTool(settings: Settings): Declaration<typeof executeInput> {
  return { description: codeDescription(settings), inputSchema: executeInput };
}

export const PLAN_TOOL = {
  description: "Check a script and list the effects that it would have, making none of them.",
  inputSchema: z.strictObject({ code, session }),
  annotations: { readOnlyHint: true },
};

export const WAIT_TOOL = {
  description: "Wait for a script's result, also from a later connection, or cancel the script.",
  inputSchema: z.strictObject({
    handle: z
      .string()
      .trim()
      .min(1)
      .max(120)
      .optional()
      .describe("From execute_code, or a session's id. Default: the last script."),
    seconds,
    cancel: z.boolean().optional(),
  }),
  annotations: { destructiveHint: false },
};
