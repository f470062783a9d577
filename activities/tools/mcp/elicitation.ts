import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import type { CallContext } from "../../engine/tool.ts";
import { markNumbers } from "../../../sandbox/long-integers.ts";

/** Puts a server's request to the session's user, who is told which server asks. */
export async function elicit(server: string, request: ElicitRequestParams, call: CallContext): Promise<ElicitResult> {
  const message = `The MCP server "${server}" asks: ${request.message}`;
  if (request.mode === "url") {
    if (!/^https?:\/\//i.test(request.url)) return { action: "decline" };
    return { action: (await call.ask({ message, url: request.url })) === undefined ? "decline" : "accept" };
  }
  const fields = Object.entries(request.requestedSchema.properties);
  // A form with no fields only asks for consent, which any answer gives.
  const answer = await call.ask(
    fields.length > 0 ? { message, schema: request.requestedSchema as JsonObject } : { message },
  );
  if (answer === undefined) return { action: "decline" };
  const defaults = fields.flatMap(([name, field]) => (field.default === undefined ? [] : [[name, field.default]]));
  const content = { ...Object.fromEntries(defaults), ...(isJsonObject(answer) ? answer : {}) };
  return { action: "accept", content: markNumbers(content, request.requestedSchema as JsonObject) } as ElicitResult;
}
