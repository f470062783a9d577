import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import { afterAll } from "@jest/globals";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { tempFolder } from "../basics.ts";
import { plainServer } from "./plain-server.js";

const stops: (() => void)[] = [];
afterAll(() => stops.forEach((stop) => stop()));

export function officialServer(name: "everything" | "filesystem", ...args: string[]) {
  const entry = join(PACKAGE_ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  return { command: process.execPath, args: [entry, ...args] };
}

/** The settings of a stdio test server, and what its processes have noted so far. */
export function stdioServer(mode = "") {
  const file = join(tempFolder({ notes: "" }), "notes");
  const notes = () => readFileSync(file, "utf8").split("\n").filter(Boolean);
  return {
    settings: { command: process.execPath, args: [join(PACKAGE_ROOT, "tests/support/mcp/stdio.js"), file, mode] },
    notes,
    pids: () => notes().flatMap((line) => (line.startsWith("start ") ? [Number(line.slice(6))] : [])),
  };
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => (server.close(), server.closeAllConnections());
  stops.push(stop);
  return { origin: `http://127.0.0.1:${(server.address() as any).port}`, stop };
}

type Guard = (request: IncomingMessage, response: ServerResponse) => unknown;

const openStream = (response: ServerResponse, headers = {}) =>
  response.writeHead(200, { "content-type": "text/event-stream", ...headers });
const event = (message: unknown) => `data: ${JSON.stringify(message)}\n\n`;

/** Streamable HTTP with sessions, as in 2025. `guard` may answer a request itself, by returning something.
 * With `tasks`, a task outlives its session. */
export async function plainHttpServer(guard?: Guard, tasks?: Map<string, unknown>) {
  const notes: string[] = [];
  const sessions = new Map<string, any>();
  const requestIds: number[] = [];
  const streams = new Set<ServerResponse>();
  const { origin, stop } = await listen(async (request, response) => {
    if ((await guard?.(request, response)) || request.destroyed) return;
    let id = request.headers["mcp-session-id"] as string;
    if (request.method === "DELETE") sessions.delete(id);
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(await text(request));
    if (message.method === "initialize") {
      const crash = () => streams.forEach((stream) => stream.end());
      sessions.set((id = randomUUID()), plainServer({ note: (line: string) => notes.push(line), crash, tasks }));
    }
    const handle = sessions.get(id);
    if (message.method?.startsWith("tasks/")) requestIds.push(message.id);
    if (!handle) return response.writeHead(id ? 404 : 400).end();
    if (message.method && message.id !== undefined) streams.add(openStream(response, { "mcp-session-id": id }));
    else response.writeHead(202);
    await handle(message, (reply: unknown) => response.write(event(reply)));
    streams.delete(response.end());
  });
  return { settings: { url: `${origin}/mcp` }, notes: () => notes, sessions, requestIds, origin, stop };
}

/** The HTTP transport of 2024, where every answer comes down one stream. */
export async function sseServer() {
  const notes: string[] = [];
  let stream: ServerResponse;
  const handle = plainServer({ note: (line: string) => notes.push(line), crash: () => stream.end() });
  const { origin } = await listen(async (request, response) => {
    if (request.method === "GET") return (stream = openStream(response)).write("event: endpoint\ndata: /post\n\n");
    if (request.url !== "/post") return response.writeHead(405).end();
    const message = JSON.parse(await text(request));
    response.writeHead(202).end();
    await handle(message, (reply: unknown) => stream.write(event(reply)));
  });
  return { settings: { url: `${origin}/sse` }, notes: () => notes };
}

export async function modernHttpServer() {
  const { createMcpHandler } = await import("@modelcontextprotocol/server");
  const { modernServer } = await import("./modern-server.js");
  const notes: string[] = [];
  const handler = createMcpHandler(() => modernServer((line: string) => notes.push(line)), { legacy: "reject" });
  const { origin } = await listen(
    getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }),
  );
  return { settings: { url: `${origin}/mcp` }, notes: () => notes };
}

/** The settings of a server that has these tools, and whose calls echo their name and arguments. */
export function catalogueServer(tools: object[]) {
  const file = join(tempFolder({ "tools.json": JSON.stringify(tools) }), "tools.json");
  return { command: process.execPath, args: [join(PACKAGE_ROOT, "tests/support/mcp/catalogue.js"), file] };
}
