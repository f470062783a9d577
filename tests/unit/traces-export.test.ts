import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { collectorOf } from "../../activities/reports/traces/collector.ts";
import { moveCursor, readCursor } from "../../activities/reports/traces/cursor.ts";
import { createTracer } from "../../activities/reports/traces/index.ts";
import { createLogger } from "../../core/host/logger.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { openStore } from "../../core/host/store/index.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { begins, call, logOf, replies, result, script, serveCollector, stops, TRACE_ID } from "./traces-support.ts";

const turn = (n: number, traceId?: string) => [
  begins(n, undefined, traceId),
  { type: "user_message", text: "private" },
  replies(),
  { type: "reasoning", text: "private" },
  script(`s${n}`),
  call(`c${n}`),
  result(`c${n}`, { ok: false, error: { name: "Oops", message: "private" } }),
  result(`s${n}`),
  stops(n),
];

/** A stored session whose turns have `turnEnv`, and tracers that stand for its workers. */
async function setUp(extra: Record<string, string> = {}) {
  const collector = await serveCollector();
  const env = { PERDURE_HOME: tempFolder() };
  const store = await openStore(env);
  const origin = { id: "s", workspace: "/", taskQueue: "q", traceId: TRACE_ID, createdAt: 1 };
  await store.sessions.create({ origin, checkpoint: firstCheckpoint("", ""), records: [] });
  const logged: string[] = [];
  const log = createLogger("warn", { write: (line) => logged.push(line) });
  const turnEnv = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json", ...extra };
  const toolboxes = { contextOf: async () => ({ env: turnEnv, log }) as any };
  const folder = sessionFolder(env.PERDURE_HOME, "s");
  const file = join(folder, "trace.jsonl");
  const start = (taskQueue = "q") => createTracer({ store, toolboxes, env, log, taskQueue });
  const add = (bodies: object[]) =>
    store.events.append(
      "s",
      logOf(...bodies).map(({ seq, ...event }) => event),
    );
  finalizers.push(() => store.database.close());
  return { collector, store, turnEnv: turnEnv as Record<string, string>, logged, folder, file, start, add };
}

test("a new worker catches up on a session that had ended, and a later one adds nothing", async () => {
  const { collector, start, add, file } = await setUp();
  await add(turn(1));
  await start("another host's").close();
  expect(collector.requests).toEqual([]);
  await start().close();
  await start().close();
  const names = ["chat big", "execute_tool read_file", "execute_tool execute_code", "invoke_agent perdure"];
  expect(collector.spans().map((span) => span.name)).toEqual(names);
  expect(
    readFileSync(file, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line).name),
  ).toEqual(names);
  expect(collector.spans()[0]).toMatchObject({ traceId: TRACE_ID, kind: 3, endTimeUnixNano: "3000000000" });
  expect(collector.spans()[1].status).toEqual({ code: 2, message: "Oops" });
});

test("the file is the same after a torn write, a stale cursor, two workers at once or its deletion", async () => {
  const { collector, start, add, file, folder } = await setUp();
  await add([...turn(1), ...turn(2).slice(0, 6)]);
  await start().close();
  const early = readCursor(folder);
  await add(turn(2).slice(6));
  appendFileSync(file, '{"traceId":"01');
  await start().close();
  const whole = readFileSync(file, "utf8");
  expect(
    whole
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toHaveLength(8);

  moveCursor(folder, { ...early, sent: readCursor(folder).sent });
  await Promise.all([start().close(), start().close()]);
  expect(readFileSync(file, "utf8")).toBe(whole);
  rmSync(file);
  await add([begins(3)]);
  await start().close();
  expect(readFileSync(file, "utf8")).toBe(whole);
  expect(collector.spans()).toHaveLength(8);
});

test.each([503, "silence"] as const)("a collector that gives %s gets each span once it is back", async (answer) => {
  const { collector, store, start, add, folder, logged } = await setUp({ OTEL_EXPORTER_OTLP_TIMEOUT: "300" });
  collector.answer = answer;
  const tracer = start();
  for (const n of [1, 2]) {
    await add(turn(n));
    tracer.committed((await store.sessions.get("s"))!);
    await until(() => collector.refused > 0 && readCursor(folder).through === 9 * n);
  }
  await until(() => logged.length > 0);
  collector.answer = 200;
  await until(() => collector.spans().length >= 8);
  await tracer.close();
  expect(new Set(collector.spans().map((span) => span.spanId)).size).toBe(8);
  expect(logged).toEqual([expect.stringContaining("will be tried again")]);
});

test("spans that a collector refuses for good are logged and not sent again", async () => {
  const { collector, start, add, logged } = await setUp();
  collector.answer = 400;
  await add(turn(1));
  await start().close();
  await start().close();
  expect([collector.refused, logged]).toEqual([1, [expect.stringContaining("refused 4 spans with status 400")]]);
});

test("content is sent only by opt-in", async () => {
  const { collector, start, add, turnEnv } = await setUp();
  await add(turn(1));
  await start().close();
  expect(collector.requests[0].body.toString()).not.toContain("private");
  turnEnv.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT = "TRUE";
  await add(turn(2));
  await start().close();
  expect(collector.spans()[4].attributes["perdure.thought"]).toBe("private");
  expect(collector.spans()[5].attributes["gen_ai.tool.call.arguments"]).toContain("private.txt");
});

test("turns that ran with export off, or in the session that was forked, are never sent", async () => {
  const { collector, start, add, turnEnv } = await setUp({ OTEL_SDK_DISABLED: "true" });
  await add(turn(1));
  await start().close();
  delete turnEnv.OTEL_SDK_DISABLED;
  await add([...turn(2, "f".repeat(32)), ...turn(3)]);
  await start().close();
  expect(collector.spans().flatMap((span) => span.attributes["gen_ai.tool.call.id"] ?? [])).toEqual(["c3", "s3"]);
});

test("an imported subagent's spans are not sent", async () => {
  const { collector, store, start } = await setUp();
  const parent = { sessionId: "s", rootId: "s", callId: "c", depth: 1 };
  for (const [id, createdAt] of [
    ["own", 0],
    ["imported", Date.now()],
  ] as const) {
    const origin = { id, workspace: "/", taskQueue: "q", traceId: id, createdAt, parent };
    await store.sessions.create({ origin, checkpoint: firstCheckpoint("", ""), records: [] });
    await store.events.append(id, logOf(begins(1), stops(1)));
  }
  await start().close();
  expect(collector.spans()).toMatchObject([{ traceId: TRACE_ID, attributes: { "gen_ai.conversation.id": "own" } }]);
});

test("protobuf is the default, and headers, resource and compression follow the turn's variables", async () => {
  const { collector, start, add } = await setUp({
    OTEL_EXPORTER_OTLP_PROTOCOL: "",
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Basic%20abc==, x-team = a",
    OTEL_EXPORTER_OTLP_TRACES_HEADERS: "x-team=b",
    OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
    OTEL_SERVICE_NAME: "billing",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=loses,region=north",
  });
  await add(turn(1));
  await start().close();
  const [{ path, headers, body }] = collector.requests;
  expect(path).toBe("/v1/traces");
  expect(headers).toMatchObject({ authorization: "Basic abc==", "x-team": "b", "content-encoding": "gzip" });
  expect(headers["content-type"]).toBe("application/x-protobuf");
  const parts = [Buffer.from(`0a10${TRACE_ID}`, "hex"), "billing", "north", "loses"];
  expect(parts.map((part) => body.includes(part))).toEqual([true, true, true, false]);
});

test("a long turn goes out in several requests, whole", async () => {
  const { collector, start, add } = await setUp();
  const reads = Array.from({ length: 5000 }, (_, n) => [call(`r${n}`), result(`r${n}`, { preview: "é" })]);
  await add([begins(1), script("s"), ...reads.flat(), result("s"), stops(1)]);
  const tracer = start();
  await until(() => collector.requests.at(-1)?.body.includes("invoke_agent"));
  await tracer.close();
  expect(collector.requests.length).toBeGreaterThan(1);
  expect(new Set(collector.spans().map((span) => span.spanId)).size).toBe(5002);
});

test("the variables choose the address, or say what is wrong with it", () => {
  const base = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:1/otlp/" };
  expect(collectorOf({ OTEL_SERVICE_NAME: "x" })).toBeUndefined();
  expect(collectorOf({ ...base, OTEL_TRACES_EXPORTER: "none" })).toBeUndefined();
  expect(collectorOf(base)?.url.pathname).toBe("/otlp/v1/traces");
  expect(collectorOf({ ...base, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "http://127.0.0.1:1/in" })?.url.pathname).toBe(
    "/in",
  );
  expect(() => collectorOf({ ...base, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" })).toThrow("Use http/protobuf or http/json");
  expect(() => collectorOf({ OTEL_EXPORTER_OTLP_ENDPOINT: "localhost:1" })).toThrow("not an http or https address");
});
