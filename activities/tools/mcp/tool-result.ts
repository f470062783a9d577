import { type CallToolResult, isSpecType } from "@modelcontextprotocol/client";
import type { ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { hideSecrets } from "../../../core/host/mcp/secrets.ts";
import { oneLine } from "../../../core/text.ts";
import { BAD_RESULT, ToolError } from "../../engine/tool.ts";
import { errorText } from "./results.ts";
import type { AnyResult } from "./tasks.ts";

/** Checks what a server answered to a call. A failure is reduced to its text, without the server's secrets. */
export function toolResultOf(answer: AnyResult, server: ResolvedServer): CallToolResult {
  const { content, structuredContent, isError, _meta, resultType: _, toolResult, ...rest } = answer;
  const blocks = Array.isArray(content) ? content : [];
  const malformed: unknown = blocks.find((block) => !isSpecType.ContentBlock(block));
  if (malformed) {
    const shown = oneLine(hideSecrets(server, JSON.stringify(malformed)), 200);
    throw new ToolError(
      `The MCP server answered, so it may have acted, but a part of the answer is malformed: ${shown}`,
      BAD_RESULT,
    );
  }
  // Some servers put their data beside the protocol's fields, or under the name that its first draft had.
  const stray = toolResult ?? (Object.keys(rest).length > 0 ? rest : structuredContent);
  const structured = structuredContent ?? (blocks.length === 0 ? stray : undefined);
  const result = { content: blocks, structuredContent: structured } as CallToolResult;
  return isError
    ? { isError: true, content: [{ type: "text", text: hideSecrets(server, errorText(result)) }] }
    : result;
}
