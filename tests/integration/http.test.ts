import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { request as rawRequest } from "node:http";
import { join } from "node:path";
import { json as readJson } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import { Ajv2020 } from "ajv/dist/2020.js";
import sharp from "sharp";
import {
  holds,
  runs,
  says,
  type ScriptedModel,
  type ScriptedReply,
  serveScriptedModel,
} from "../../client/testing/index.ts";
import { builtFile } from "../../core/host/paths.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();
const workspace = tempFolder({ "notes.txt": "the private note" });
const children: ChildProcess[] = [];
let replies: ScriptedReply[] = [];
let model: ScriptedModel;
let server: Awaited<ReturnType<typeof serve>>;
let document: any;
const ajv = new Ajv2020({ strict: false });

async function serve(args: string[] = [], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [builtFile("client/cli/main.js"), "serve", "--port", "0", ...args], {
    env: { ...stack.env, ...model.env, ...env },
    cwd: workspace,
  });
  children.push(child);
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  await until(() => output.stdout.endsWith("\n") || child.exitCode !== null);
  const url = /^Listening on (http:\/\/127\.0\.0\.1:\d+)\n$/.exec(output.stdout)?.[1];
  if (!url) throw new Error(output.stdout + output.stderr);
  const token = env.PERDURE_TOKEN ?? (await until(() => /Token: (\S+)/.exec(output.stderr)))![1];

  const send = (path: string, body?: unknown, headers: Record<string, string> = {}, signal?: AbortSignal) =>
    fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal,
    });

  /** Every answer is also checked against the OpenAPI document. */
  async function call(path: string, body?: unknown, headers?: Record<string, string>) {
    const response = await send(path, body, headers);
    const json: any = await response.json();
    const template = path.split("?")[0]!.replace(/^\/sessions\/[^/]+/, "/sessions/{id}");
    const responses = document?.paths[template]?.[body === undefined ? "get" : "post"]?.responses;
    if (responses) {
      const { schema } = responses[response.ok ? 200 : "default"].content["application/json"];
      ajv.validate({ ...schema, components: document.components }, json);
      expect(ajv.errors).toBeNull();
    }
    return { status: response.status, json, headers: response.headers };
  }
  return { child, output, url, token, send, call };
}

/** Reads server-sent events until `isLast` or the end, then drops the connection. */
async function read(response: Response, isLast: (message: any) => boolean = () => false) {
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const messages: { event: string; id?: string; data: any }[] = [];
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop()!;
    for (const block of blocks.filter((each) => !each.startsWith(":"))) {
      const fields = Object.fromEntries(block.split("\n").map((line) => /^(\w+): (.*)$/s.exec(line)!.slice(1)));
      messages.push({ ...fields, data: JSON.parse(fields.data) });
      if (isLast(messages.at(-1))) return messages;
    }
  }
  return messages;
}

const resultOf = async (id: string) => (await stack.client.attach(id)).result();

beforeAll(async () => {
  model = await serveScriptedModel(() => replies.shift()!);
  server = await serve(["--max-steps", "20"]);
  document = (await server.call("/openapi.json")).json;
});
beforeEach(() => {
  replies = [];
  model.requests.length = 0;
});
afterAll(async () => {
  for (const child of children) child.kill("SIGKILL");
  await model.close();
});

describe("chat", () => {
  test("answers with the turn, and a sessionId continues it", async () => {
    replies = [says("One"), says("Two")];
    const first = await server.call("/chat", { prompt: "Count", settings: { system_prompt: "Be terse." } });
    expect(first.json).toMatchObject({ state: "completed", text: "One", pending: [], usage: { steps: 1 } });
    const { sessionId } = first.json;
    expect((await server.call("/chat", { prompt: "Again", sessionId })).json).toMatchObject({ sessionId, text: "Two" });
    expect(JSON.stringify(model.requests[1])).toMatch(/Be terse\./);
    expect((await server.call("/sessions?limit=1")).json).toMatchObject([{ sessionId, title: "Count", turns: 2 }]);
    expect((await server.call(`/sessions/${sessionId}`)).json).toMatchObject({ text: "Two", totalUsage: { steps: 2 } });
  });

  test("takes an image as a data URI, and neither reads nor downloads for a prompt", async () => {
    const create = { width: 4, height: 4, channels: 3, background: "red" } as const;
    const url = `data:image/png;base64,${(await sharp({ create }).png().toBuffer()).toString("base64")}`;
    replies = [says("Red")];
    const prompt = [
      { type: "text", text: "Compare with @notes.txt" },
      { type: "image_url", image_url: { url } },
    ];
    expect((await server.call("/chat", { prompt })).json.text).toBe("Red");
    expect(JSON.stringify(model.requests)).toContain("image/png");
    expect(JSON.stringify(model.requests)).not.toContain("the private note");

    for (const block of [
      { type: "image_url", image_url: `${model.url}/a.png` },
      { type: "image_url", image_url: { url: `${model.url}/a.png` } },
      { type: "audio", url: `${model.url}/a.wav` },
    ]) {
      const { status, json } = await server.call("/chat", { prompt: [block] });
      expect([status, json.error.message]).toEqual([400, expect.stringMatching(/Nothing is downloaded.*data URIs/)]);
    }
  });

  test("a dropped stream leaves the turn running, and resumes with nothing missed or doubled", async () => {
    const reply = holds(says("A reply in two halves"));
    replies = [runs("console.log('a\\nb'); return 1"), reply];
    const key = { "idempotency-key": "dropped" };
    const start = await read(
      await server.send("/chat/stream", { prompt: "Go" }, key),
      (m) => m.event === "tool_result",
    );
    expect(start[0]).toEqual({ event: "accepted", data: { sessionId: expect.any(String) } });
    const { sessionId } = start[0]!.data;
    await reply.reached;

    const seen = { "last-event-id": start.at(-1)!.id! };
    const byLog = await server.send(`/sessions/${sessionId}/events?after=0`, undefined, seen);
    const byRepeat = await server.send("/chat/stream", { prompt: "Go" }, { ...key, ...seen });
    reply.release();
    const rest = await read(byLog, (message) => message.data.state === "completed");
    const log = await stack.events(sessionId);
    expect([...start.slice(1), ...rest]).toEqual(log.map((data) => ({ event: data.type, id: `${data.seq}`, data })));
    expect(await read(byRepeat)).toMatchObject([
      start[0],
      ...rest,
      { event: "result", data: { state: "completed", text: "A reply in two halves" } },
    ]);

    expect((await server.call(`/sessions/${sessionId}/events?follow=false&after=2&limit=3`)).json).toEqual(
      log.slice(2, 5),
    );
    expect(
      (await server.call(`/sessions/${sessionId}/events`, undefined, { accept: "application/json" })).json,
    ).toEqual(log);
    expect((await server.call("/chat/stream", { prompt: "Go" }, seen)).status).toBe(400);
  });

  test("a dropped /chat leaves the turn running", async () => {
    const reply = holds(says("Still here"));
    replies = [reply];
    const leave = new AbortController();
    const sent = server.send("/chat", { prompt: "Go" }, {}, leave.signal);
    await reply.reached;
    leave.abort();
    await expect(sent).rejects.toMatchObject({ name: "AbortError" });
    const [{ sessionId, state }] = (await server.call("/sessions?limit=1")).json;
    expect(state).toBe("running");
    reply.release();
    expect(await resultOf(sessionId)).toMatchObject({ state: "completed", text: "Still here" });
  });

  test("an Idempotency-Key makes one turn, at once or after a restart", async () => {
    replies = [says("Once"), says("Second")];
    const key = { "idempotency-key": "order 7/é" };
    const results = await Promise.all([1, 2, 3].map(() => server.call("/chat", { prompt: "Pay" }, key)));
    const { sessionId } = results[0]!.json;
    const next = () => server.call("/chat", { prompt: "More", sessionId }, { "idempotency-key": "next" });
    expect([(await next()).json.text, (await next()).json.text]).toEqual(["Second", "Second"]);

    const { token, child } = server;
    const follower = await server.send(`/sessions/${sessionId}/events`);
    child.kill("SIGTERM");
    expect(await once(child, "exit")).toEqual([0, null]);
    await follower.body!.cancel().catch(() => {});
    server = await serve(["--max-steps", "20"]);
    expect(server.token).toBe(token);
    expect(statSync(join(stack.home, "token")).mode & 0o777).toBe(0o600);
    results.push(await server.call("/chat", { prompt: "Pay" }, key));
    for (const { json } of results) expect(json).toMatchObject({ sessionId, state: "completed", text: "Once" });
    expect((await server.call("/chat", { prompt: "Pay twice" }, key)).status).toBe(422);
    expect(model.requests).toHaveLength(2);
  });

  test("a repeated resume does not cancel the turn that the first began", async () => {
    const { sessionId } = await stack.script("return 1", { workspace });
    replies = [runs('await shell({ command: "touch resumed.txt" })')];
    const resume = () => server.call(`/sessions/${sessionId}/resume`, { prompt: "Go" }, { "idempotency-key": "once" });
    const { json } = await resume();
    expect(json.state).toBe("waiting");
    expect((await resume()).json).toEqual(json);
  });
});

describe("sessions", () => {
  test("a script takes input, and is denied, answered and approved", async () => {
    const script = `
      const refusal = await shell({ command: "echo no > denied.txt" }).catch((error) => error.message);
      const count = await ask_user({ question: "How many?", schema: { type: "integer" } });
      const { stdout } = await shell({ command: "echo yes | tee approved.txt" });
      return { refusal, total: count * input.price, stdout };`;
    const { json } = await server.call("/sessions", { script, input: { price: 3 } });
    expect(json).toMatchObject({ state: "waiting", pending: [{ kind: "approval", tool: "shell" }] });
    const path = `/sessions/${json.sessionId}`;
    expect((await server.call(`${path}/deny`, { reason: "Not that" })).json.settled).toEqual([json.pending[0].id]);
    expect((await resultOf(json.sessionId)).pending).toMatchObject([{ kind: "question" }]);
    expect((await server.call(`${path}/answer`, {})).json.error.message).toContain("answer: ");
    expect((await server.call(`${path}/answer`, { answer: 4 })).status).toBe(200);
    await resultOf(json.sessionId);
    expect((await server.call(`${path}/approve`, "")).json.pending).toEqual([]);
    expect((await resultOf(json.sessionId)).value).toEqual({
      refusal: expect.stringContaining("Not that"),
      total: 12,
      stdout: "yes\n",
    });
    expect(existsSync(join(workspace, "denied.txt"))).toBe(false);
    expect((await server.call(`${path}/approve`, {})).status).toBe(409);
  });

  test("a script is planned, approved at once, and amended after its bug", async () => {
    const job = (end: string) =>
      `for (const n of "abc") await write_file({ path: "planned.txt", content: n.repeat(input), append: true }); ${end}`;
    const request = { script: job('throw new Error("bug")'), input: 3000 };
    const dry = await server.call("/plans", request);
    const { json } = await server.call("/sessions", request);
    const path = `/sessions/${json.sessionId}`;
    expect((await server.call(`${path}/plan`)).json).toEqual(dry.json);
    expect(json.pending[0].shortened).toBeDefined();
    expect((await server.call(`${path}/requests/${json.pending[0].id}`)).json.arguments.content).toHaveLength(3000);
    await server.call(`${path}/approve`, { plan: dry.json.id });
    expect((await resultOf(json.sessionId)).account).toMatchObject({ done: [expect.stringContaining("× 3")] });
    expect((await server.call(`${path}/resolve`, { retry: true })).status).toBe(409);
    expect((await server.call(`${path}/amend`, { script: job(""), dryRun: true })).json.reused).toHaveLength(3);
    expect((await server.call(`${path}/amend`, { script: job("") })).json).toMatchObject({
      state: "completed",
      reused: 3,
    });
    expect(statSync(join(workspace, "planned.txt")).size).toBe(9000);
  });

  test("a long integer keeps its digits in input and in an answer", async () => {
    const script = 'return [input.id, await ask_user({ question: "Which?", schema: { type: "integer" } })]';
    const body = `{"script": ${JSON.stringify(script)}, "input": {"id": 1234567890123456789}}`;
    const { sessionId } = (await server.call("/sessions", body)).json;
    await server.call(`/sessions/${sessionId}/answer`, '{"answer": 9007199254740993}');
    expect((await resultOf(sessionId)).value).toEqual(["1234567890123456789", "9007199254740993"]);
  });

  test("a detached script is paused, resumed and cancelled", async () => {
    const { json } = await server.call("/sessions", { script: "await sleep(86_400_000)", detach: true });
    expect(json.state).toBe("running");
    const path = `/sessions/${json.sessionId}`;
    expect((await server.call(`${path}/pause`, "")).json.state).toBe("paused");
    expect((await server.call(`${path}/resume`, { detach: true })).json.state).toBe("running");
    expect((await server.call(`${path}/cancel`, "")).json.state).toBe("cancelled");
  });

  test("a resume that has nothing to go on with does not answer that it runs", async () => {
    const resume = async (script: string) => {
      const { sessionId } = await stack.script(script, { workspace });
      const { status, json } = await server.call(`/sessions/${sessionId}/resume`, { detach: true });
      return [status, json.state ?? json.error.message];
    };
    expect(await resume("return 1")).toEqual([200, "completed"]);
    expect(await resume("missing()")).toEqual([409, expect.stringContaining("refused before it ran")]);
  });

  test("started over HTTP, it outlives its worker, is approved from the CLI and read through the library", async () => {
    const append = (word: string) => `await shell({ command: "echo ${word} >> trail.txt" });`;
    replies = [runs(append("first") + append("second")), says("Both written")];
    const { sessionId, state } = (await server.call("/chat", { prompt: "Write twice" })).json;
    expect(state).toBe("waiting");
    await server.call(`/sessions/${sessionId}/approve`, {});
    expect((await resultOf(sessionId)).pending).toMatchObject([{ arguments: { command: "echo second >> trail.txt" } }]);

    await stack.kill("worker");
    expect((await stack.cli(["approve", sessionId])).code).toBe(0);
    expect(await resultOf(sessionId)).toMatchObject({ state: "completed", text: "Both written" });
    expect(linesOf(join(workspace, "trail.txt"))).toEqual(["first", "second"]);
    expect(model.requests).toHaveLength(2);
  });
});

describe("guards", () => {
  const operations = () =>
    Object.entries<any>(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({ path, method })),
    );

  test("everything but health needs the token", async () => {
    expect(operations().length).toBeGreaterThanOrEqual(14);
    for (const { path, method } of [...operations(), { path: "/unknown", method: "get" }]) {
      for (const authorization of ["", "Bearer wrong", server.token!]) {
        const { status } = await fetch(server.url + path, { method, headers: { authorization } });
        expect([path, status]).toEqual([path, path === "/health" ? 200 : 401]);
      }
    }
    expect((await server.call("/unknown")).status).toBe(404);
    expect((await server.call("/chat")).headers.get("allow")).toBe("POST");
  });

  test("another workspace's session is out of reach on every route", async () => {
    const { sessionId } = await stack.script("return 1");
    const headers = { authorization: `Bearer ${server.token}` };
    for (const { path, method } of operations().filter((operation) => operation.path.startsWith("/sessions/{id}"))) {
      const { status } = await fetch(server.url + path.replace("{id}", sessionId), { method, headers });
      expect([path, status]).toEqual([path, 404]);
    }
    expect((await server.call("/chat", { prompt: "Hi", sessionId })).status).toBe(404);
    expect(JSON.stringify((await server.call("/sessions")).json)).not.toContain(sessionId);
  });

  test.each([
    [{}, 400, "prompt: "],
    [{ prompt: 7 }, 400, "prompt: "],
    [{ prompt: " " }, 400, "prompt is empty"],
    [{ prompt: "Hi", detach: "yes" }, 400, "detach: "],
    [{ prompt: "Hi", workspace: "/" }, 400, '"workspace"'],
    [{ prompt: "Hi", settings: { mcp_servers: {} } }, 400, '"mcp_servers"'],
    [{ prompt: "Hi", settings: { policy: { allow: ["shell"] } } }, 400, '"allow"'],
    [{ prompt: "Hi", settings: { max_steps: 21 } }, 403, "settings.max_steps"],
    [{ prompt: "Hi", settings: { max_steps: 0 } }, 403, "settings.max_steps"],
    [{ prompt: "Hi", yes: true }, 403, "yes: "],
    ["{", 400, "not JSON"],
    [`{"prompt":${"[".repeat(300)}${"]".repeat(300)}}`, 400, "nests deeper"],
  ])("body %# is refused, naming its fault", async (body, status, message) => {
    expect(await server.call("/chat", body)).toMatchObject({
      status,
      json: { error: { message: expect.stringContaining(message) } },
    });
  });

  test("an oversized body gets 413, with or without a length", async () => {
    // Each stops writing once it is over the limit. A write that meets the closed connection would hide the answer.
    const answerTo = async (headers: Record<string, number>, bytes: number) => {
      const request = rawRequest(`${server.url}/chat`, {
        method: "POST",
        headers: { authorization: `Bearer ${server.token}`, ...headers },
      });
      request.write("x".repeat(bytes));
      const [response] = await once(request, "response");
      const body = await readJson(response);
      request.destroy();
      return [response.statusCode, body];
    };
    const refusal = [413, { error: { message: expect.stringContaining("larger than the limit") } }];
    expect(await answerTo({ "content-length": 26e6 }, 1)).toMatchObject(refusal);
    expect(await answerTo({}, 25e6 + 1)).toMatchObject(refusal);
    const chunked = { method: "POST", body: new Blob(['{ "prompt": 7 }']).stream(), duplex: "half" } as const;
    const headers = { authorization: `Bearer ${server.token}` };
    expect((await fetch(`${server.url}/chat`, { ...chunked, headers })).status).toBe(400);
  });

  test("Host and Origin are checked", async () => {
    const statusWith = async (headers: Record<string, string>) => {
      const request = rawRequest(`${server.url}/sessions`, {
        headers: { authorization: `Bearer ${server.token}`, ...headers },
      });
      const [response] = await once(request.end(), "response");
      return response.resume().statusCode;
    };
    expect(await statusWith({ host: "other.example" })).toBe(403);
    expect(await statusWith({ origin: "https://other.example" })).toBe(403);
    expect(await statusWith({ origin: server.url })).toBe(200);
  });

  test("with --yes a request can still tighten, and the server's policy binds sessions that began elsewhere", async () => {
    const config = join(
      tempFolder({ "c.json": '{"policy":{"denied_paths":["notes.txt"]},"disabled_tools":["glob"]}' }),
      "c.json",
    );
    const lenient = await serve(["--yes", "--config", config], { PERDURE_TOKEN: "chosen-token" });
    const script = 'await shell({ command: "echo ran >> lenient.txt" })';
    expect((await lenient.call("/sessions", { script })).json.state).toBe("completed");
    expect((await lenient.call("/sessions", { script, yes: false })).json.state).toBe("waiting");
    const tight = (await lenient.call("/sessions", { script, settings: { policy: { read_only: true } } })).json;
    expect(tight.state).toBe("failed");
    const loosened = { script, sessionId: tight.sessionId, settings: { policy: { read_only: false } } };
    expect((await lenient.call("/sessions", loosened)).status).toBe(403);
    expect(readFileSync(join(workspace, "lenient.txt"), "utf8")).toBe("ran\n");

    const reads = 'return await read_file({ path: "notes.txt" })';
    const { sessionId, value } = await stack.script(reads, { workspace });
    expect(value).toBe("the private note");
    expect((await lenient.call("/sessions", { script: reads, sessionId })).json.state).toBe("failed");
    const disabled = await lenient.call("/sessions", { script: 'await glob({ pattern: "*" })', sessionId });
    expect(disabled.json.error.message).toContain("glob is unavailable");
    const other = await stack.script("return 1", { workspace });
    const adding = { sessionId: other.sessionId, settings: { disabled_tools: ["grep"] } };
    const added = await lenient.call("/sessions", { script: 'await glob({ pattern: "*" })', ...adding });
    expect(added.json.error?.message).toContain("glob is unavailable");
    expect(lenient.output.stderr).toContain(`Page: ${lenient.url}/#token=$PERDURE_TOKEN`);
    expect(lenient.output.stderr).not.toContain("chosen-token");
  });

  test.each(["serve", "worker"])("%s refuses a number that is no port", async (command) => {
    const { code, stderr } = await stack.cli([command, "--port", "70000"]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("Give a port from 1 to 65535")]);
  });

  test("a port in use is a usage error", async () => {
    const { code, stderr } = await stack.cli(["serve", "--port", new URL(server.url).port]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("the port is in use")]);
  });
});
