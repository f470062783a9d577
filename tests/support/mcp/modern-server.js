// An MCP server of revision 2026-07-28, on the official SDK.
import { existsSync, readFileSync } from "node:fs";
import { inputRequired, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { z } from "zod";
import { FORM } from "./plain-server.js";

const store = new InMemoryTaskStore();

async function work(task, { file, fails }) {
  if (fails) return task.fail({ code: -32000, message: fails });
  if (!file) {
    const { form } = await task.requireInput({
      form: inputRequired.elicit({ message: "Who?", requestedSchema: FORM }),
    });
    return task.complete({ content: [], structuredContent: form });
  }
  while (!existsSync(file) && !task.signal.aborted) await new Promise((resolve) => setTimeout(resolve, 20));
  if (!task.signal.aborted) await task.complete({ content: [{ type: "text", text: readFileSync(file, "utf8") }] });
}

export function modernServer(note) {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 50 });
  const server = new McpServer({ name: "modern", version: "1" }, { extensions: [tasks] });
  server.registerTool("job", { inputSchema: z.looseObject({}) }, async (args, context) => {
    note("call job");
    const created = await tasks.create(context);
    const task = store.handle(created.taskId);
    task.signal.addEventListener("abort", () => note("cancelled"));
    void work(task, args);
    return created;
  });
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
