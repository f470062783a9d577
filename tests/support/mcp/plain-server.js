// An MCP server of revision 2025-11-25, written without the SDK so that it can misbehave.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const never = () => new Promise(() => {});
export const FORM = {
  type: "object",
  properties: { name: { type: "string" }, size: { type: "integer", default: 3 } },
  required: ["name"],
};

/** Returns the handler of one connection. `note` hears of each call and cancellation; `crash` breaks the connection.
 * `tasks` holds its tasks, and outlives the connection if it is passed in. */
export function plainServer({ note, crash, tools: catalogue, pageSize = 4, announces = true, tasks = new Map() }) {
  const questions = new Map();
  let visited = false;
  const elicit = (params, send) =>
    new Promise((resolve) => {
      const id = `question-${questions.size}`;
      questions.set(id, resolve);
      send({ id, method: "elicitation/create", params });
    });

  const tools = {
    echo: ({ value }) => text(value),
    reply: ({ result }) => result,
    typed: ({ result }) => result,
    refuse: ({ error }) => Promise.reject(error),
    whoami: () => ({ content: [], structuredContent: { pid: process.pid, cwd: process.cwd(), env: process.env } }),
    big: ({ bytes }) => text("0123456789".repeat(bytes / 10)),
    reversed: ({ variable }) => text(process.env[variable].split("").reverse().join("")),
    hang: never,
    crash: () => (crash(), never()),
    async wait_for({ file }) {
      while (!existsSync(file)) await new Promise((resolve) => setTimeout(resolve, 20));
      return text(readFileSync(file, "utf8"));
    },
    async slow({ ticks }, send, { progressToken }) {
      for (let progress = 0; progress < ticks; progress++) {
        send({ method: "notifications/progress", params: { progressToken, progress } });
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
      return text("done");
    },
    ask: async ({ message, url }, send) => {
      const params = url ? { mode: "url", message, url, elicitationId: "1" } : { message, requestedSchema: FORM };
      return { content: [], structuredContent: await elicit(params, send) };
    },
    async job({ file, fails }, send) {
      if (fails) return Promise.reject({ code: -32000, message: fails });
      return file ? tools.wait_for({ file }) : tools.ask({ message: "Who?" }, send);
    },
    gated() {
      if (visited) return text("let in");
      visited = true;
      const elicitations = [{ mode: "url", message: "Sign in", url: "https://example.com/in", elicitationId: "2" }];
      return Promise.reject({ code: -32042, message: "Sign in first", data: { elicitations } });
    },
    grow(_args, send) {
      tools.grown = () => text("new");
      if (announces) send({ method: "notifications/tools/list_changed" });
      return text("grew");
    },
  };
  const extras = {
    job: { execution: { taskSupport: "optional" } },
    echo: { annotations: { readOnlyHint: true } },
    reply: { annotations: { idempotentHint: true } },
    typed: { outputSchema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } },
  };
  const inputSchema = { type: "object", additionalProperties: true };
  const page = (key, all, cursor = "0") => {
    const end = Number(cursor) + pageSize;
    return { [key]: all.slice(Number(cursor), end), ...(end < all.length ? { nextCursor: String(end) } : {}) };
  };

  const taskOf = (id) => {
    if (!tasks.has(id)) throw { code: -32602, message: "Task not found" };
    return tasks.get(id);
  };

  const methods = {
    initialize: () => ({
      protocolVersion: "2025-11-25",
      serverInfo: { name: "plain", version: "1" },
      capabilities: {
        tools: { listChanged: announces },
        ...(catalogue ? {} : { resources: {}, tasks: { requests: { tools: { call: {} } } } }),
      },
    }),
    "tools/list": ({ cursor }) => {
      if (!cursor) note("list");
      return page(
        "tools",
        catalogue ?? Object.keys(tools).map((name) => ({ name, inputSchema, ...extras[name] })),
        cursor,
      );
    },
    "tools/call": ({ name, arguments: args, _meta, task }, send) => {
      note(`call ${name}`);
      if (!task) return tools[name](args, send, _meta);
      const started = { taskId: randomUUID(), status: "working", pollInterval: 50, args };
      tasks.set(started.taskId, started);
      return { task: started };
    },
    "tasks/get": ({ taskId }) => (note("poll"), taskOf(taskId)),
    // The work starts with the first request for its result, whose stream carries any question.
    "tasks/result": ({ taskId }, send) => {
      const task = taskOf(taskId);
      task.work ??= tools.job(task.args, send);
      task.work.then(
        () => (task.status = "completed"),
        () => (task.status = "failed"),
      );
      return task.work;
    },
    "tasks/cancel": ({ taskId }) => (note("cancelled"), Object.assign(taskOf(taskId), { status: "cancelled" })),
    "resources/list": ({ cursor }) =>
      page(
        "resources",
        Array.from({ length: 9 }, (_, n) => ({ uri: `note://${n}`, name: `Note ${n}` })),
        cursor,
      ),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: `Text of ${uri}` }] }),
  };

  return async function handle(message, sendMessage) {
    const send = (body) => sendMessage({ jsonrpc: "2.0", ...body });
    const { id, method, params = {} } = message;
    if (method === "notifications/cancelled") note("cancelled");
    if (!method) questions.get(id)(message.result ?? message.error);
    if (!method || id === undefined) return;
    if (!methods[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
    try {
      send({ id, result: await methods[method](params, send) });
    } catch (error) {
      send({ id, error });
    }
  };
}
