import { afterEach, expect, test } from "@jest/globals";
import { createLogger } from "../../core/host/logger.ts";

function capture(level = "info") {
  const lines: string[] = [];
  const log = createLogger(level, { write: (line) => void lines.push(line) });
  return { log, lines, last: () => JSON.parse(lines.at(-1)!) };
}

afterEach(() => void delete process.env.EXAMPLE_API_KEY);

test("a line is JSON, and keeps its ids and counts", () => {
  const { log, last } = capture();
  const fields = { sessionId: "s1", runId: "r1", traceId: "t1", inputTokens: 12, taskQueue: "task-0123456789abcdefgh" };
  log.child(fields).info("step %d", 3);
  expect(last()).toMatchObject({ ...fields, level: 30, msg: "step 3" });
});

test.each([
  { apiKey: "hunter2hunter2" },
  { request: { headers: { Authorization: "hunter2hunter2", "x-api-key": "hunter2hunter2" } } },
  { servers: [{ env: { ANYTHING: "hunter2hunter2" } }] },
  { client_secret: "hunter2hunter2", refreshToken: "hunter2hunter2" },
  { url: "postgres://me:hunter2@hunter2@db.example/perdure" },
  { url: "https://example.com/?a=1&access_token=hunter2&b=2" },
  { body: '{"api_key": "hunter2"}' },
  { err: new Error("refused", { cause: new Error("sent Bearer hunter2hunter2") }) },
  { error: new Error("bad key sk-ant-hunter2hunter2hunter2") },
])("a secret is redacted, as a field and as a binding: %j", (fields) => {
  const { log, lines } = capture();
  log.info(fields);
  log.child(fields).info("bound");
  for (const line of lines) {
    expect(line).not.toContain("hunter2");
    expect(line).toContain("[redacted]");
  }
});

test("the value of a secret variable is redacted wherever it turns up", () => {
  process.env.EXAMPLE_API_KEY = 'plain "words" only';
  const { log, last } = capture();
  log.warn(`The server refused ${process.env.EXAMPLE_API_KEY}.`);
  expect(last().msg).toBe("The server refused [redacted].");
});

test("long texts and large values are cut, and the ids and message stay", () => {
  const { log, lines, last } = capture();
  log.info({ output: `head${"x".repeat(1e6)}tail` });
  expect(last().output).toMatch(/^head[^]*left out[^]*tail$/);
  log.info({ rows: Array.from({ length: 50_000 }, (_, index) => index), sessionId: "s1" }, "many rows");
  expect(last()).toMatchObject({ sessionId: "s1", msg: "many rows", truncated: true });
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(32_000);
});

test("a level is read in any letter case, and an unknown one is named", () => {
  expect(capture(" DEBUG").log.level).toBe("debug");
  const { log, last } = capture("loud");
  expect([log.level, last().msg]).toEqual(["info", expect.stringContaining('"loud" is not a log level')]);
});
