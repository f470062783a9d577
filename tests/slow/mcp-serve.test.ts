import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createHandler } from "../../client/http/index.ts";
import { type HttpServer, serveHttp } from "../../client/http/server.ts";
import { builtFile } from "../../core/host/paths.ts";
import { estimateTokens } from "../../core/text.ts";
import { finalizers, stopServer, tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { serveIssuer } from "../support/issuer.ts";

const stack = useStack();
const CLI = builtFile("client/cli/main.js");
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const clients: Client[] = [];
afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

type Era = "legacy" | "auto";
/** With `answer`, the client has elicitation, and that is its person. */
type Options = { era?: Era; answer?: (form: any) => any };

async function open(transport: any, { era = "legacy", answer }: Options = {}) {
  const capabilities = answer ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode: era } });
  const forms: any[] = [];
  if (answer) client.setRequestHandler("elicitation/create", ({ params }) => (forms.push(params), answer(params)));
  clients.push(client);
  await client.connect(transport);
  expect(client.getProtocolEra()).toBe(era === "auto" ? "modern" : "legacy");

  async function call(name: string, args: object = {}, options = {}) {
    const result: any = await client.callTool({ name, arguments: { ...args } }, { timeout: 120_000, ...options });
    const texts = result.content.flatMap(({ text }) => text ?? []);
    return { ...result, ...result._meta?.["perdure/job"], text: texts[0], notes: texts.at(-1) };
  }
  /** A call that waits again for as long as the script runs, as a model does. */
  async function finish(name: string, args: object) {
    let reply = await call(name, args);
    while (reply.state === "running") reply = await call("wait", { handle: reply.handle });
    return reply;
  }
  const run = (code: string, more = {}) => finish("execute_code", { code, ...more });
  return { client, transport, forms, call, finish, run };
}

function overStdio(workspace: string, flags: string[] = [], options?: Options) {
  const command = { command: process.execPath, args: [CLI, "mcp", "serve", ...flags], cwd: workspace };
  return open(new StdioClientTransport({ ...command, env: stack.env as any }), options);
}

const append = (text: string) => `await write_file({ path: "log.txt", content: ${text} + "\\n", append: true });`;
const logIn = (workspace: string) => linesOf(join(workspace, "log.txt"));
const HOLD = 'await wait_for_event({ name: "go" });';
const stateOf = async (id: string) => (await stack.client.result(id)).state;
const accept = (content: object) => ({ action: "accept", content });

/** The session of the one script that holds in this workspace. */
async function holding(workspace: string) {
  const held = async () => (await stack.client.list({ workspace })).find(({ awaitedEvents }) => awaitedEvents);
  return (await until(held)).sessionId;
}

describe("over standard input and output", () => {
  test("four small tools stand for 3,000, and a configuration that lists Perdure does not loop", async () => {
    const tools = Array.from({ length: 3000 }, (_, index) => ({
      name: index === 1234 ? "refund_order" : `tool_${index}`,
      description: `Does thing number ${index}.`,
      inputSchema: { type: "object", properties: { id: { type: "number" } }, required: ["id"] },
    }));
    const workspace = tempFolder({ "tools.json": JSON.stringify(tools) });
    const mcpServers = {
      shop: {
        command: process.execPath,
        args: [resolve("tests/support/mcp/catalogue.js"), "tools.json"],
      },
      self: { command: process.execPath, args: [CLI, "mcp", "serve"], env: { PERDURE_HOME: stack.home } },
    };
    const config = join(tempFolder({ "mcp.json": JSON.stringify({ mcpServers }) }), "mcp.json");
    const { client, call, finish, run } = await overStdio(workspace, ["--mcp-config", config]);

    const listed = (await client.listTools()).tools;
    expect(listed.map(({ name }) => name)).toEqual(["search_tools", "execute_code", "plan", "wait"]);
    const description = JSON.stringify([listed, client.getInstructions()]);
    expect(description).toContain("mcp.shop");
    expect(estimateTokens(description)).toBeLessThan(1000);

    // This client has no elicitation, so it gets the command with which a person approves.
    const asked = await run("return [await mcp.shop.refund_order({ id: 7 }), await mcp.shop.tool_1({ id: 8 })];");
    expect(asked.state).toBe("waiting");
    const waited = finish("wait", { handle: asked.handle, seconds: 50 });
    expect((await stack.cli(/perdure (approve \w+ --plan \w+)/.exec(asked.text)![1].split(" "))).code).toBe(0);
    expect(JSON.parse((await waited).text.split("\n")[0])).toEqual([
      { name: "refund_order", args: { id: 7 } },
      { name: "tool_1", args: { id: 8 } },
    ]);

    expect((await call("search_tools", { query: "refund an order", limit: 1 })).text).toMatch(
      /namespace mcp\.shop \{[^]*function refund_order\(/,
    );
    const overview = (await call("search_tools")).text;
    expect(overview).toContain("From: mcp:shop (3000)");
    expect(overview).not.toMatch(/mcp.self|Warning/);
    expect(await run('await mcp.shop.refund_order({ id: "7" })')).toMatchObject({
      isError: true,
      text: expect.stringContaining("Nothing ran. TypeCheckError"),
    });
  });

  test("a connection keeps its values and its ledger, and another can name its session", async () => {
    const workspace = tempFolder({ "dot.png": Buffer.from(PIXEL, "base64") });
    const { run, call } = await overStdio(workspace, ["--yes"], { era: "auto" });
    const first = await run('await store("n", 3); await view_image({ path: "dot.png" }); return "kept";');
    expect(first.content[1]).toEqual({ type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) });
    const script = (end: string) => `for (let i = 1; i <= (await load("n")); i++) ${append("i")} ${end}`;
    expect((await call("plan", { code: script("") })).text).toMatch(/^Plan \w+: 3 writes/);
    expect(logIn(workspace)).toEqual([]);
    expect(await run(script('throw new Error("bug");'))).toMatchObject({ isError: true, session: first.session });
    expect((await run(script('return "ok";'))).text).toContain("WouldRepeat");

    const other = await overStdio(workspace, ["--yes"]);
    const fixed = `// @amend\n${script('return "ok";')}`;
    expect((await other.run(fixed)).text).toContain("this session is new, so it has nothing to amend. Keep @amend");
    expect((await other.run(fixed, { session: first.session })).text).toBe("ok\n\nThe amend reused 3 finished calls.");
    expect(logIn(workspace)).toEqual(["1", "2", "3"]);
    expect((await other.call("wait", { handle: first.handle, seconds: 0 })).content).toEqual(first.content);
    const elsewhere = (await stack.script("return 1")).sessionId;
    expect((await other.run("return 1", { session: elsewhere })).text).toContain("There is no session");
  });

  test("a script that is sent again after its server was killed does not start twice", async () => {
    const workspace = tempFolder();
    const code = `${append('"once"')} ${HOLD} return "done";`;
    const first = await overStdio(workspace, ["--yes"]);
    const lost = first.call("execute_code", { code, seconds: 50 }).catch(() => "lost");
    const sessionId = await holding(workspace);
    process.kill(first.transport.pid, "SIGKILL");
    expect(await lost).toBe("lost");
    await stack.client.emit(sessionId, "go");
    await until(async () => (await stateOf(sessionId)) === "completed");

    const { run, call, client } = await overStdio(workspace, ["--yes"]);
    expect(await run(code)).toMatchObject({
      text: "done",
      session: sessionId,
      notes: expect.stringContaining("already"),
    });
    expect(logIn(workspace)).toEqual(["once"]);

    // Once it has been answered, it is new work. A client that leaves in good order cancels nothing either.
    const again = call("execute_code", { code, seconds: 50 }).catch(() => {});
    await holding(workspace);
    await client.close();
    await again;
    await stack.client.emit(sessionId, "go");
    expect(await (await stack.client.attach(sessionId)).result()).toMatchObject({ state: "completed" });
    expect(logIn(workspace)).toEqual(["once", "once"]);
  });

  test("a job of 200 calls to an API outlives the server's process and the worker, with each effect once", async () => {
    const received: { order: number; key: string }[] = [];
    const shop = createServer((request, response) => {
      received.push({ order: Number(request.url!.split("/")[2]), key: String(request.headers["idempotency-key"]) });
      // The 100th takes effect, and its answer never comes.
      if (received.length !== 100) response.writeHead(200, { "content-type": "application/json" }).end('{"cents":5}');
    });
    await new Promise<void>((listening) => shop.listen(0, "127.0.0.1", listening));
    finalizers.push(() => stopServer(shop));
    const parameters = [
      { name: "order", in: "path", required: true, schema: { type: "integer" } },
      { name: "Idempotency-Key", in: "header", schema: { type: "string" } },
    ];
    const schema = { type: "object", properties: { cents: { type: "integer" } }, required: ["cents"] };
    const responses = { 200: { description: "Refunded", content: { "application/json": { schema } } } };
    const paths = { "/orders/{order}/refunds": { post: { operationId: "refund", parameters, responses } } };
    const openapi = { shop: { spec: "shop.json", base_url: `http://127.0.0.1:${(shop.address() as any).port}` } };
    const workspace = tempFolder({
      "shop.json": JSON.stringify({ openapi: "3.1.0", info: { title: "Shop", version: "1" }, paths }),
      "perdure.json": JSON.stringify({ openapi }),
    });
    const connect = () =>
      overStdio(workspace, ["--config", "perdure.json"], { answer: () => accept({ approve: true }) });

    const first = await connect();
    expect((await first.client.listTools()).tools[0].description).toContain("api.shop");
    const code = `let cents = 0;
      for (let order = 1; order <= 200; order++) cents += (await api.shop.refund({ order })).cents;
      return cents;`;
    const { handle } = await first.call("execute_code", { code, seconds: 0 });
    const waited = first.finish("wait", { handle }).catch(() => "lost");
    await until(() => received.length === 100);
    process.kill(first.transport.pid, "SIGKILL");
    await stack.kill("worker");
    expect(await waited).toBe("lost");

    const second = await connect();
    expect(await second.finish("wait", { handle })).toMatchObject({ state: "completed", text: "1000" });
    expect([...first.forms, ...second.forms].map(({ message }) => message)).toEqual([
      expect.stringMatching(/: 200 × api\.shop\.refund\n[^]*orders\/200\/refunds/),
    ]);
    // Only the request that had no answer was sent again, under the key that tells the API so.
    const [again] = received.splice(100, 1);
    expect(again).toEqual(received[99]);
    expect(received.map(({ order }) => order)).toEqual(Array.from({ length: 200 }, (_, index) => index + 1));
    expect(new Set(received.map(({ key }) => key)).size).toBe(200);
  }, 240_000);
});

describe.each<Era>(["legacy", "auto"])("at /mcp, with version negotiation %s", (era) => {
  const [workspace, workspaces] = [tempFolder(), tempFolder()];
  const settings = { tools: ["write_file", "ask_user", "wait_for_event"] };
  let server: HttpServer;
  let sign: (claims: object) => Promise<string>;
  beforeAll(async () => {
    const { sign: signer, ...jwt } = await serveIssuer();
    sign = signer;
    server = await serveHttp(stack.client, { workspace, workspaces, settings, jwt, token: "operator" });
  });
  afterAll(() => server.close());

  async function as(user: string, answer?: Options["answer"]) {
    const token =
      user === "operator" ? user : await sign({ sub: era + user, roles: user === "carol" ? ["approver"] : [] });
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    return {
      ...(await open(new StreamableHTTPClientTransport(new URL("/mcp", server.url), { requestInit }), { era, answer })),
      token,
    };
  }
  const folderOf = (user: string) =>
    join(
      workspaces,
      readdirSync(workspaces).find((name) => name.startsWith(era + user))!,
    );

  test("a person approves a plan once, strikes calls out, refuses it, and answers questions", async () => {
    const answers = [accept({ approve: true, except: "2" }), accept({ answer: 4 }), accept({}), { action: "decline" }];
    const { run, finish, forms } = await as("carol", () => answers.shift());
    const batch = (lines: string) => `for (const line of "${lines}") try { ${append("line")} } catch {}`;
    const asks = 'return await ask_user({ question: "How many?", schema: { type: "integer" } });';
    const done = await run(`${batch("abc")} await store("k", "v"); ${asks}`);
    expect([done.state, done.text.split("\n")[0], logIn(folderOf("carol"))]).toEqual(["completed", "4", ["a", "c"]]);
    expect(forms.map(({ message }) => message)).toEqual([expect.stringMatching(/3 writes[^]*\+c/), "How many?"]);
    expect(await stack.client.decisions({ sessionId: done.session })).toContainEqual(
      expect.objectContaining({ by: `${era}carol` }),
    );

    // A form that comes back empty approves nothing.
    const unanswered = await run(`${batch("xyz")} return await load("k");`);
    expect(unanswered.state).toBe("waiting");
    expect((await finish("wait", {})).text).toMatch(/^v\n[^]*3 calls of this script were refused/);
    expect([forms.length, logIn(folderOf("carol"))]).toEqual([4, ["a", "c"]]);
  });

  test("a user who is no approver is not asked, and reaches nobody else's session", async () => {
    const ada = await as("ada", () => accept({ approve: true }));
    const { text, session, handle } = await ada.run(append('"a"'));
    expect([text, ada.forms]).toEqual([expect.stringContaining(`${server.url}/#/inbox/${session}`), []]);
    expect((await ada.run('await shell({ command: "id" })', { session: "other" })).text).toContain(
      "shell is unavailable",
    );

    // An answer that she sends unasked counts for nothing.
    const [request] = (await stack.client.result(session)).pending;
    const requestState = new URLSearchParams({ handle, round: "0", progress: "0", request: request.id }).toString();
    const params = { name: "wait", arguments: {}, requestState, inputResponses: { person: accept({ approve: true }) } };
    expect(JSON.stringify(await ada.client.request({ method: "tools/call", params }))).toContain("Only an approver");
    expect([await stateOf(session), existsSync(join(folderOf("ada"), "log.txt"))]).toEqual(["waiting", false]);

    const bob = await as("bob");
    for (const [name, args] of [
      ["wait", { handle, cancel: true }],
      ["execute_code", { code: "return 1", session }],
      ["plan", { code: "return 1", session }],
    ] as const)
      expect((await bob.call(name, args)).text).toContain("There is no session");
    expect((await fetch(`${server.url}/mcp`, { method: "POST", body: "{}" })).status).toBe(401);
    if (era === "legacy") {
      const headers = { authorization: `Bearer ${bob.token}`, "mcp-session-id": ada.transport.sessionId };
      expect((await fetch(`${server.url}/mcp`, { method: "DELETE", headers })).status).toBe(404);
    }
    await stack.client.approve(session);
    expect([(await ada.finish("wait", { handle })).state, logIn(folderOf("ada"))]).toEqual(["completed", ["a"]]);
  });

  test("a long script gives a handle, tells its progress, holds its session, and can be cancelled", async () => {
    const { call, run } = await as("operator", () => accept({ approve: true }));
    const code = `console.log("step one"); ${HOLD}`;
    const { handle, session, state } = await call("execute_code", { code, seconds: 0 });
    expect(state).toBe("running");
    await holding(workspace);
    expect(await call("execute_code", { code, seconds: 0 })).toMatchObject({ handle, state: "running" });
    expect((await call("execute_code", { code: "return 1", seconds: 0 })).text).toMatch(/^Nothing ran.*still running/);
    expect((await call("wait", { handle, cancel: true })).state).toBe("cancelled");

    const stop = new AbortController();
    const told: string[] = [];
    const options = { signal: stop.signal, onprogress: ({ message }) => told.push(message) };
    // An approval comes first, so that what is cancelled is a later round of the request.
    const stopped = call("execute_code", { code: append('"a"') + code, seconds: 50 }, options).catch(() => {});
    await until(() => told.some((message) => /^1 call finished\. (step one|wait_for_event)/.test(message)));
    stop.abort();
    await stopped;
    await until(async () => (await stateOf(session)) === "cancelled");
    expect(await run("return 2")).toMatchObject({ text: "2", session });
  });
});

test("a fetch handler serves it under its base path, and names the route that approves", async () => {
  const options = { workspace: tempFolder(), token: "t", basePath: "/agent" };
  const handler = await createHandler(stack.client, options);
  const transport = new StreamableHTTPClientTransport(new URL("http://127.0.0.1/agent/mcp?session=mine"), {
    requestInit: { headers: { authorization: "Bearer t" } },
    fetch: (url, init) => handler(new Request(url, init)),
  });
  const { text, session } = await (await open(transport, { era: "auto" })).run(append('"a"'));
  expect(text).toContain(`POST http://127.0.0.1/agent/sessions/${session}/approve`);
});
