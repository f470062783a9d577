// An MCP server of revision 2026-07-28, on the official SDK.
import { inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { FORM } from "./plain-server.js";

export function modernServer(note) {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("echo", { inputSchema: z.object({ value: z.string() }) }, ({ value }) => ({
    content: [{ type: "text", text: value }],
  }));
  server.registerTool("hang", {}, ({ mcpReq }) => {
    note("call hang");
    return new Promise(() => mcpReq.signal.addEventListener("abort", () => note("cancelled")));
  });
  server.registerTool("ask", { inputSchema: z.object({ message: z.string() }) }, ({ message }, { mcpReq }) => {
    if (mcpReq.inputResponses?.form) return { content: [], structuredContent: mcpReq.inputResponses.form };
    return inputRequired({ inputRequests: { form: inputRequired.elicit({ message, requestedSchema: FORM }) } });
  });
  return server;
}
