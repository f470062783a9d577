// A shop on loopback, which scripts reach over MCP, OpenAPI and `web_fetch`. No fault strikes it. Each request that it
// takes is an effect, and goes to the ledger with the secret that came with it.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answerFor, LABEL } from "./calls.js";
import { ACTED_HEADER, ENTRY, note } from "./ledger.js";

function apiDocument() {
  const json = (schema) => ({ content: { "application/json": { schema } } });
  const post = (operationId, parameters) => ({
    post: {
      operationId,
      parameters,
      requestBody: { required: true, ...json(z.toJSONSchema(ENTRY)) },
      responses: { 200: { description: "Done.", ...json({ type: "string" }) } },
    },
  });
  const key = { name: "Idempotency-Key", in: "header", schema: { type: "string" } };
  const paths = { "/act": post("act", []), "/keyed": post("keyed", [key]) };
  return { openapi: "3.1.0", info: { title: "Shop", version: "1" }, paths };
}

export async function serveShop(folder, ledger) {
  async function act({ label, ms, witness }, headers, key) {
    await delay(ms);
    note(ledger, { label, witness, key, secret: headers.get("authorization")?.replace("Bearer ", "") ?? null });
    await delay(ms);
    return answerFor(label);
  }

  const mcp = createMcpHandler(({ requestInfo }) => {
    const server = new McpServer({ name: "shop", version: "1" });
    server.registerTool("act", { inputSchema: ENTRY }, async (args) => ({
      content: [{ type: "text", text: await act(args, requestInfo.headers) }],
    }));
    return server;
  });

  async function respond(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/mcp") return mcp.fetch(request);
    const key = pathname === "/keyed" ? request.headers.get("idempotency-key") : undefined;
    return Response.json(await act(await request.json(), request.headers, key));
  }

  async function respondAndMark(request) {
    const acts = !request.url.endsWith("/keyed") && LABEL.test(await request.clone().text());
    const response = await respond(request);
    if (acts) response.headers.set(ACTED_HEADER, "yes");
    return response;
  }

  const server = createServer(getRequestListener(respondAndMark, { overrideGlobalObjects: false }));
  // A connection that it closed while idle could fail a call that no fault had struck.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const path = join(folder, "shop.json");
  writeFileSync(path, JSON.stringify(apiDocument()));
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    apiDocument: path,
    close: () => server.close().closeAllConnections(),
  };
}
