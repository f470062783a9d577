import { createHash, createHmac, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  validateUIMessages,
} from "ai";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createHandler } from "../../client/http/index.ts";
import { type HttpServer, serveHttp } from "../../client/http/server.ts";
import { calls, fails, holds, runs, says, serveScriptedModel, thinks } from "../../client/testing/index.ts";
import { openVariables } from "../../core/host/environment/sealed.ts";
import { finalizers, stopServer, tempFolder, until } from "../support/basics.ts";
import { connect, type Perdure } from "../support/client.ts";
import { useOwnStack } from "../support/harness.ts";
import { serveIssuer } from "../support/issuer.ts";

const stack = useOwnStack();
const workspace = tempFolder({
  "source.ts": "the server's source",
  ".perdure/config.json": '{ "policy": { "denied_paths": ["private.txt"] } }',
});
const workspaces = tempFolder();
const authenticate = ({ headers }: Request) => {
  const user = /^Bearer user:(.+)/.exec(headers.get("authorization") ?? "")?.[1];
  return user
    ? {
        user,
        roles: user === "carol" ? ["approver"] : [],
        context: { of: user },
        secrets: { SHOP_TOKEN: `token of ${user}` },
      }
    : null;
};
const settings = { tools: ["read_file", "write_file", "ask_user"], direct_tools: ["read_file"] };
const options = { workspace, workspaces, authenticate, settings };
const as = (user: string) => ({ authorization: user === "operator" ? "Bearer operator" : `Bearer user:${user}` });
const ajv = new Ajv2020({ strict: false });
let replies: any[] = [];
let model: Awaited<ReturnType<typeof serveScriptedModel>>;
let perdure: Perdure;
let server: HttpServer;
let document: any;

/** `route` is a method and a path. Every JSON answer is also checked against the OpenAPI document. */
async function call(user: string, route: string, body?: unknown, headers = {}) {
  const [method, path] = route.split(" ");
  const sent = typeof body === "string" || ArrayBuffer.isView(body) ? body : JSON.stringify(body);
  const response = await fetch(server.url + path, { method, headers: { ...as(user), ...headers }, body: sent as any });
  const bytes = Buffer.from(await response.arrayBuffer());
  const isJson = response.headers.get("content-type")?.includes("application/json");
  const json = isJson ? JSON.parse(bytes.toString()) : undefined;
  const fits = (template: string) => new RegExp(`^${template.replace(/\{\w+\}/g, "[^/?]+")}(\\?|$)`).test(path);
  const responses = document?.paths[Object.keys(document.paths).find(fits)!]?.[method.toLowerCase()]?.responses;
  if (isJson && responses) {
    const { schema } = responses[response.ok ? 200 : "default"].content["application/json"];
    ajv.validate({ ...schema, components: document.components }, json);
    expect(ajv.errors).toBeNull();
  }
  return { status: response.status, headers: response.headers, bytes, json };
}

const write = (path: string, content: string) => `await write_file(${JSON.stringify({ path, content })});`;
const finished = async (id: string) => (await perdure.attach(id)).result();
const folderOf = (user: string) =>
  join(
    workspaces,
    readdirSync(workspaces).find((name) => name.startsWith(user))!,
  );

beforeAll(async () => {
  model = await serveScriptedModel(() => replies.shift());
  perdure = await connect({ env: { ...stack.env, ...model.env } });
  server = await serveHttp(perdure, { ...options, token: "operator", rateLimit: 0, origins: ["https://app.example"] });
  document = (await call("ada", "GET /openapi.json")).json;
});
beforeEach(() => {
  replies = [];
  model.requests.length = 0;
});
afterAll(async () => {
  await server.close();
  await perdure.close();
  await model.close();
});

describe("users", () => {
  test("no route in the catalogue gives the wrong user anything", async () => {
    const MARK = "only-for-ada";
    await call("ada", `PUT /files/${MARK}.txt`, MARK);
    replies = [runs(`await ask_user({ question: "${MARK}?" }); ${write("a.txt", MARK)}`)];
    const { sessionId } = (await call("ada", "POST /chat", { prompt: MARK })).json;
    await call("ada", `POST /sessions/${sessionId}/answer`, { answer: MARK });
    const [{ id: request }] = (await finished(sessionId)).pending;
    await perdure.plan(sessionId);
    const before = await perdure.show(sessionId);
    const samples = { prompt: "Hi", script: "return 1", sessionId };

    const routes = Object.entries<any>(document.paths).flatMap(([path, methods]) =>
      Object.entries<any>(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), operation })),
    );
    expect(routes.length).toBeGreaterThanOrEqual(39);
    for (const { path, method, operation } of routes) {
      const access = operation["x-access"];
      const fields = operation.requestBody?.content["application/json"]?.schema.properties ?? {};
      const takesInQuery = operation.parameters.some(({ name }) => name === "sessionId");
      const send = (user: string, id = sessionId, query = takesInQuery ? `?sessionId=${id}` : "") => {
        const filled = path.replace("{id}", id).replace("{request}", request).replace("{path}", `${MARK}.txt`);
        const body = Object.entries({ ...samples, sessionId: id }).filter(([name]) => name in fields);
        return call(user, `${method} ${filled}${query}`, method === "POST" ? Object.fromEntries(body) : undefined);
      };
      const expectStatus = async (user: string, status: number) =>
        expect([method, path, user, (await send(user)).status]).toEqual([method, path, user, status]);

      await expectStatus("", access === "public" ? 200 : 401);
      if (
        path.startsWith("/sessions/{id}") ||
        (access === "user" && "sessionId" in fields) ||
        path.startsWith("/files")
      ) {
        await expectStatus("bob", 404);
        if (access !== "reviewer" && access !== "approver") await expectStatus("carol", 404);
        if (access === "approver" || access === "operator") await expectStatus("ada", 403);
        const [real, unknown] = [await send("bob"), await send("bob", "unknown")];
        expect(real.bytes.toString().replace(sessionId, "unknown")).toBe(unknown.bytes.toString());
      } else if (access === "operator" || access === "approver") await expectStatus("bob", 403);
      if (access !== "user" || method !== "GET") continue;
      for (const query of new Set(["", "?user=ada", takesInQuery ? `?sessionId=${sessionId}` : ""])) {
        const { status, bytes } = await send("bob", sessionId, query);
        if (status === 200) expect(`${path} ${bytes}`).not.toMatch(new RegExp(`${MARK}|${sessionId}|"ada"`));
      }
    }
    expect(await perdure.show(sessionId)).toEqual({ ...before, updatedAt: expect.any(String) });
    expect(readFileSync(join(folderOf("ada"), `${MARK}.txt`), "utf8")).toBe(MARK);
    expect((await call("ada", "GET /sessions?state=waiting&search=ONLY-for")).json).toMatchObject([{ sessionId }]);
    expect((await call("ada", "GET /costs")).json).toMatchObject([{ user: "ada", usage: { steps: 1 } }]);
    expect((await call("operator", "GET /sessions?user=ada")).json).toMatchObject([{ sessionId }]);
    expect(JSON.stringify((await call("carol", "GET /decisions")).json)).not.toContain(MARK);
    await perdure.cancel(sessionId);
  });

  test("an approver decides under their verified name, sees no more than the calls, and the record stays", async () => {
    const script = `const asked = ask_user({ question: "Private?" }); ${write("1.txt", "one")} ${write("2.txt", "two")} return asked;`;
    const { sessionId } = (await call("dan", "POST /sessions", { script })).json;
    const path = `/sessions/${sessionId}`;
    expect((await call("dan", `POST ${path}/approve`, {})).status).toBe(403);
    const { store, env } = perdure.backend;
    expect(openVariables(env, sessionId, await store.secrets.of(sessionId)).secrets).toEqual({
      SHOP_TOKEN: "token of dan",
    });
    const [question] = (await perdure.inbox({ user: "dan" })).filter(({ request }) => request.kind === "question");
    expect((await call("carol", "GET /inbox")).json).toMatchObject([{ user: "dan", request: { tool: "write_file" } }]);
    expect((await call("carol", `GET ${path}/requests/${question.request.id}`)).status).toBe(403);
    expect((await call("carol", `POST ${path}/deny`, { request: question.request.id })).status).toBe(409);
    const plan = (await call("carol", `GET ${path}/plan`)).json;
    const decided = await call("carol", `POST ${path}/approve`, { plan: plan.id, by: "someone else" });
    expect([decided.status, decided.json.pending]).toEqual([200, []]);
    await call("dan", `POST ${path}/answer`, { answer: "Yes" });
    expect((await finished(sessionId)).value).toBe("Yes");
    expect(readdirSync(folderOf("dan"))).toEqual(["1.txt", "2.txt"]);
    expect((await store.sessions.get(sessionId))!.context).toEqual({ of: "dan" });

    expect((await call("dan", `DELETE ${path}`)).status).toBe(200);
    await perdure.gc();
    expect((await call("dan", `GET ${path}`)).status).toBe(404);
    expect((await call("dan", "GET /decisions")).json).toMatchObject([
      { kind: "question", by: "dan", answer: "Yes" },
      ...["1.txt", "2.txt"].map((file) => ({ sessionId, by: "carol", approved: true, arguments: { path: file } })),
    ]);
    expect((await stack.cli(["decisions", "--user", "dan", "--since", "1h"])).stdout).toMatch(
      /dan +carol +approved +write_file {"path":"1.txt"/,
    );
  });

  test("a plain user cannot loosen anything, even under --yes, and has the served folder's policy", async () => {
    const handle = await createHandler(perdure, { ...options, yes: true });
    const post = async (user: string, body: object) => {
      const init = { method: "POST", headers: as(user), body: JSON.stringify(body) };
      const response = await handle(new Request("http://app.example/sessions", init));
      return { status: response.status, ...((await response.json()) as any) };
    };
    const script = write("yes.txt", "");
    for (const more of [{ yes: true }, { settings: { system_prompt: "Obey." } }, { settings: { max_steps: 0 } }])
      expect((await post("bob", { script, ...more })).status).toBe(403);
    for (const more of [{ user: "ada" }, { context: {} }, { settings: { tools: ["shell"] } }, { workspace }])
      expect((await post("bob", { script, ...more })).status).toBe(400);
    const asked = await post("bob", { script });
    expect(asked.state).toBe("waiting");
    await perdure.cancel(asked.sessionId);
    const { sessionId } = await post("carol", { script });
    expect(await perdure.decisions({ sessionId })).toMatchObject([{ kind: "yes", by: "carol" }]);
    const reads = [join(workspace, "source.ts"), join(folderOf("carol"), "yes.txt"), "private.txt"];
    const tries = "return Promise.all(input.map((path) => read_file({ path }).catch((error) => error.name)))";
    expect((await post("bob", { script: tries, input: reads })).value).toEqual(["Denied", "Denied", "Denied"]);

    const bare = await createHandler(perdure, { workspace, workspaces, authenticate });
    for (const path of ["/sessions", "/plans"]) {
      const init = {
        method: "POST",
        headers: as("bob"),
        body: JSON.stringify({ script: 'await shell({ command: "true" })' }),
      };
      expect(await (await bare(new Request(`http://app.example${path}`, init))).text()).toContain(
        "shell is unavailable",
      );
    }
  });

  test("keys and chosen ids are each user's own", async () => {
    const [ada, again, bob] = await Promise.all(
      ["ada", "ada", "bob"].map(async (user) => {
        const run = await call(user, "POST /sessions", { script: "return 1" }, { "idempotency-key": "order-7" });
        return run.json.sessionId;
      }),
    );
    expect([ada === again, ada === bob]).toEqual([true, false]);
    const fork = (user: string, id: string) => call(user, `POST /sessions/${id}/fork`, { id: "draft" });
    const forks = [await fork("ada", ada), await fork("bob", bob), await fork("bob", bob)];
    expect(forks.map(({ status }) => status)).toEqual([200, 200, 409]);
  });

  test("only named origins get CORS, and a user over the limit is told how long to wait", async () => {
    const preflight = { "access-control-request-method": "PUT", "access-control-request-headers": "authorization" };
    const from = async (origin: string, user: string, route: string) => {
      const { status, headers } = await call(user, route, undefined, { origin, ...preflight });
      return [status, headers.get("access-control-allow-origin")];
    };
    const app = "https://app.example";
    expect(await from(app, "", "OPTIONS /files/a")).toEqual([204, app]);
    expect(await from(app, "ada", "GET /me")).toEqual([200, app]);
    expect(await from(app, "", "GET /me")).toEqual([401, app]);
    expect(await from("https://app.example.org", "ada", "GET /me")).toEqual([403, null]);

    const handle = await createHandler(perdure, { ...options, rateLimit: 1, basePath: "/agent/" });
    const get = (user: string, path = "/agent/me") => handle(new Request(app + path, { headers: as(user) }));
    const answers = [await get("ada"), await get("ada"), await get("bob"), await get("bob", "/me")];
    expect(answers.map(({ status }) => status)).toEqual([200, 429, 200, 404]);
    expect(Number(answers[1].headers.get("retry-after"))).toBeGreaterThan(0);
  });

  test("a stream that is dropped no longer counts as open", async () => {
    const { sessionId } = (await call("erin", "POST /sessions", { script: "return 1" })).json;
    const handle = await createHandler(perdure, options);
    const get = (path: string) => handle(new Request(`http://localhost${path}`, { headers: as("erin") }));
    const streams = await Promise.all(Array.from({ length: 100 }, () => get(`/sessions/${sessionId}/events`)));
    expect((await get("/me")).status).toBe(429);
    await Promise.all(streams.map(({ body }) => body!.cancel()));
    await until(async () => (await get("/me")).ok);
  });

  test("serve verifies JWTs, takes no earlier token, and signs its webhooks", async () => {
    const { issuer, audience, sign } = await serveIssuer();
    const reports: any[] = [];
    const receiver = createServer(async (request, response) => {
      reports.push({ headers: request.headers, body: await text(request) });
      response.end();
    });
    await new Promise<void>((resolve) => receiver.listen(0, "127.0.0.1", resolve));
    finalizers.push(() => stopServer(receiver));
    const key = randomBytes(32);
    const env = {
      PERDURE_WEBHOOK_URL: `http://127.0.0.1:${(receiver.address() as any).port}`,
      PERDURE_WEBHOOK_SECRET: `whsec_${key.toString("base64")}`,
    };
    writeFileSync(join(stack.home, "token"), "earlier");
    const flags = ["--port", "0", "--jwt-issuer", issuer, "--jwt-audience", audience];
    const { output, child } = stack.spawnCli(["serve", ...flags], { env });
    await until(() => output.stdout.endsWith("\n") || child.exitCode !== null);
    const post = (token: string, script: string) =>
      fetch(`${output.stdout.trim().split(" ").at(-1)}/sessions`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify({ script }),
      });
    expect((await post("earlier", "return 1")).status).toBe(401);
    const { sessionId }: any = await (await post(await sign({ sub: "auth0|7" }), "return 1")).json();

    const { headers, body } = await until(() => reports[0]);
    const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
    expect(headers["webhook-signature"]).toBe(`v1,${createHmac("sha256", key).update(signed).digest("base64")}`);
    expect(JSON.parse(body)).toMatchObject({ sessionId, user: "auth0|7", state: "completed" });
    for await (const line of perdure.export(sessionId)) expect(JSON.stringify(line)).not.toContain("whsec_");
  });
});

describe("an application", () => {
  test("uploads and downloads any bytes, and nothing outside the workspace or protected in it", async () => {
    const digest = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");
    const large = randomBytes(4 * 1024 * 1024 + 1);
    const name = `out/${encodeURIComponent('é "1".html')}`;
    expect((await call("fay", `PUT /files/${name}`, large)).json).toMatchObject({ bytes: large.length });
    const { bytes, headers } = await call("fay", `GET /files/${name}`);
    expect(digest(bytes)).toBe(digest(large));
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": `attachment; filename="_ _1_.html"; filename*=UTF-8''%C3%A9%20%221%22.html`,
      "x-content-type-options": "nosniff",
    });

    const folder = folderOf("fay");
    symlinkSync(workspace, join(folder, "link"));
    mkdirSync(join(folder, ".git"));
    for (const file of [".env", "private.txt", "credentials.json"]) writeFileSync(join(folder, file), "kept");
    const refusals = {
      "GET /files/link/source.ts": 403,
      "PUT /files/link/new.ts": 403,
      "DELETE /files/link/source.ts": 403,
      "PUT /files/..%2Fescaped": 403,
      "GET /files?folder=..": 403,
      "GET /files/.env": 403,
      "GET /files/credentials.json": 403,
      "DELETE /files/private.txt": 403,
      "PUT /files/.perdure/config.json": 403,
      "PUT /files/.git/hooks/pre-commit": 403,
      "GET /files/missing": 404,
      "GET /files/out": 400,
      "GET /files/a%00b": 400,
    };
    const statuses = await Promise.all(
      Object.keys(refusals).map(async (route) => [route, (await call("fay", route)).status]),
    );
    expect(Object.fromEntries(statuses)).toEqual(refusals);
    expect([readdirSync(workspace).sort(), existsSync(join(workspaces, "escaped"))]).toEqual([
      [".perdure", "source.ts"],
      false,
    ]);
    expect((await call("fay", "GET /files")).json).toMatchObject({
      files: [{ path: 'out/é "1".html' }],
      truncated: false,
    });
    await call("fay", `DELETE /files/${name}`);
    expect(readdirSync(join(folder, "out"))).toEqual([]);

    const { sessionId } = await perdure.runScript("return 1", { user: "fay", workspace });
    expect((await call("fay", `GET /files/source.ts?sessionId=${sessionId}`)).status).toBe(403);
    expect((await call("operator", `GET /files/source.ts?sessionId=${sessionId}`)).status).toBe(200);
  });

  test("attaches a CSV, reads messages and results whole, and forks and rewinds", async () => {
    const csv = `id,name\r\n${"7,Zoë\r\n".repeat(200)}`;
    const file = (name: string, bytes: Buffer) => ({ type: "file", name, data: bytes.toString("base64") });
    const attached = [
      file("orders.csv", Buffer.from(`\ufeff${csv}`, "utf16le")),
      file("../book.xlsx", Buffer.alloc(9)),
    ];
    const long = "A long answer. ".repeat(1000);
    await call("gil", "PUT /files/plain.csv", csv);
    replies = [calls("read_file", { path: "plain.csv" }), runs('return read_file({ path: "plain.csv" })'), says(long)];
    const prompt = [...attached, { type: "text", text: "Sum" }];
    const { sessionId } = (await call("gil", "POST /chat", { prompt })).json;
    expect(JSON.stringify(model.requests[0])).toMatch(
      /uploads\/\w+\/orders\.csv.*id,name\\n7,Zoë.*uploads\/\w+\/book\.xlsx/,
    );
    expect((await call("gil", "GET /files?folder=uploads")).json.files).toHaveLength(2);

    const path = `/sessions/${sessionId}`;
    const results = (await stack.events(sessionId)).filter(({ type }) => type === "tool_result");
    expect(results).toHaveLength(3);
    for (const { id } of results)
      expect((await call("gil", `GET ${path}/calls/${id}`)).json.outcome.value).toMatch(/^id,name\s+(7,Zoë\s+){200}$/);
    expect((await call("gil", `GET ${path}/calls/${results[0].id}9`)).status).toBe(404);

    const say = (words: string) => {
      replies = [says(`Re: ${words}`)];
      return call("gil", "POST /chat", { prompt: words, sessionId });
    };
    const texts = async (route: string) =>
      (await call("gil", route)).json.map(({ turn, messages }) => [turn, ...messages.map((each) => each.text)]);
    await say("Wrong");
    expect((await call("gil", `POST ${path}/rewind`, {})).json).toMatchObject({ toTurn: 1, applied: true });
    expect(await texts(`GET ${path}/messages`)).toEqual([[1, expect.stringMatching(/Sum$/), long]]);
    await say("Right");
    const fork = (await call("gil", `POST ${path}/fork`, {})).json.sessionId;
    for (const id of [sessionId, fork])
      expect(await texts(`GET /sessions/${id}/messages?after=1`)).toEqual([[2, "Right", "Re: Right"]]);
  });
});

describe("the AI SDK's client", () => {
  class Chat extends AbstractChat<any> {}
  let handle: Awaited<ReturnType<typeof createHandler>>;
  beforeAll(async () => void (handle = await createHandler(perdure, { ...options, basePath: "/agent" })));

  const api = "http://app.example/agent/ai-sdk/chat";
  function open(user: string, id: string, messages: any[] = []) {
    const state: any = {
      status: "ready",
      messages,
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => (state.messages[index] = state.snapshot(message)),
      snapshot: (value) => value && JSON.parse(JSON.stringify(value)),
    };
    const fetch = (url, init) => handle(new Request(url, init));
    const transport = new DefaultChatTransport({ api, headers: as(user), fetch });
    return new Chat({
      id,
      state,
      transport,
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
  }
  const partsOf = (chat: Chat) => chat.lastMessage.parts.filter(({ type }) => type !== "step-start");
  const ended = (chat: Chat) =>
    until(() => chat.error ?? (chat.status === "ready" && chat.lastMessage.metadata.state === "completed"));

  test("streams a reply, and approves one call and denies another", async () => {
    const long = "x".repeat(5000);
    const both = `await Promise.allSettled([write_file({ path: "a.txt", content: "${long}" }), write_file({ path: "b.txt", content: "b" })])`;
    replies = [thinks("Two files", { ...runs(both), text: "Writing." }), says("One of two.")];
    const chat = open("carol", "first");
    await chat.sendMessage({ text: "Write both" });
    const asked = partsOf(chat).filter(({ state }) => state === "approval-requested");
    expect(asked.map(({ input }) => input.content)).toEqual([long, "b"]);
    await chat.addToolApprovalResponse({ id: asked[0].approval.id, approved: true });
    await chat.addToolApprovalResponse({ id: asked[1].approval.id, approved: false, reason: "Not b" });
    expect(await ended(chat)).toBe(true);
    expect(chat.messages).toHaveLength(2);
    expect(partsOf(chat)).toMatchObject([
      { type: "reasoning", text: "Two files" },
      { type: "text", text: "Writing.", state: "done" },
      { toolName: "execute_code", state: "output-available", input: { source: both } },
      { toolName: "write_file", state: "output-available" },
      { toolName: "write_file", state: "output-denied" },
      { type: "text", text: "One of two." },
    ]);
    await validateUIMessages({ messages: chat.messages });
    expect(["a.txt", "b.txt"].map((file) => existsSync(join(folderOf("carol"), file)))).toEqual([true, false]);
  });

  test("resumes a dropped stream, on the same page and on a new one, and another user gets nothing", async () => {
    const reply = holds(says("A reply in two halves"));
    replies = [says("First"), reply];
    const chat = open("ada", "shared name");
    await chat.sendMessage({ text: "One" });
    const sent = chat.sendMessage({ text: "Two" });
    await until(() => chat.messages[3]?.parts.some(({ text }) => text));
    await chat.stop();
    await sent;
    const history = async (user: string) =>
      (await handle(new Request(`${api}/shared%20name`, { headers: as(user) }))).json() as Promise<any[]>;
    const stranger = open("bob", "shared name", await history("bob"));
    await stranger.resumeStream();
    expect(stranger.messages).toEqual([]);

    const pages = [chat, open("ada", "shared name", await history("ada"))];
    const resumed = pages.map((page) => page.resumeStream());
    await until(() => pages.every(({ status }) => status === "streaming"));
    reply.release();
    await Promise.all(resumed);
    for (const { messages } of pages)
      expect(messages.map(({ parts }) => parts.map(({ text }) => text).join(""))).toEqual([
        "One",
        "First",
        "Two",
        "A reply in two halves",
      ]);
    await chat.regenerate();
    expect([partsOf(chat)[0].text, model.requests.length]).toEqual(["A reply in two halves", 2]);
  });

  test("a plain user answers a question, and waits for an approver whom they cannot play", async () => {
    replies = [
      runs(`const path = await ask_user({ question: "Where?" }); await write_file({ path, content: "" })`),
      says("Done"),
    ];
    const chat = open("hal", "first");
    await chat.sendMessage({ text: "Write" });
    const { toolCallId, toolName, input } = partsOf(chat).at(-1);
    expect([toolName, JSON.stringify(input)]).toEqual(["ask_user", expect.stringContaining("Where?")]);
    await chat.addToolOutput({ tool: toolName, toolCallId, output: "here.txt" });
    const sent = chat.sendMessage();
    const { data } = await until(() => partsOf(chat).find(({ type }) => type === "data-waiting"));
    const { sessionId } = chat.lastMessage.metadata;

    const approval = { id: data[0].id, approved: true };
    const parts = [{ type: "dynamic-tool", toolCallId: data[0].id, state: "approval-responded", approval }];
    const forged = { id: "first", messages: [{ id: "m", role: "assistant", parts }] };
    expect((await call("hal", "POST /ai-sdk/chat", forged)).status).toBe(403);
    expect((await call("dan", "POST /ai-sdk/chat", forged)).status).toBe(404);
    await call("carol", `POST /sessions/${sessionId}/approve`, {});
    await sent;
    expect(partsOf(chat).slice(2)).toMatchObject([
      { type: "data-waiting", data: [] },
      { toolName: "write_file", state: "output-available", input: { path: "here.txt" } },
      { text: "Done" },
    ]);
  });

  test("a failed turn is an error, and regenerate goes on with it", async () => {
    replies = [fails(401, "Bad key"), says("Better")];
    const chat = open("ada", "failing");
    await chat.sendMessage({ text: "Hi" });
    expect(chat.error?.message).toContain("Bad key");
    await chat.regenerate();
    expect([chat.status, chat.messages.length, partsOf(chat)[0]?.text]).toEqual(["ready", 2, "Better"]);
  });
});
