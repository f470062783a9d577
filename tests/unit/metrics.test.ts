import { expect, test } from "@jest/globals";
import { metricsOf } from "../../client/insight/metrics.ts";
import { begins, call, logOf, replies, result, retry, script, stops } from "./traces-support.ts";

const measure = (logs: Record<string, object[]>) => metricsOf("s", (id) => logOf(...(logs[id] ?? [])));
const nested = (id: string, more = {}) => [call(id, more), result(id, { parent: "a", ...more })];
const failure = { type: "error", error: { name: "Error", message: "No" } };

test("each step has its model call, its calls and its subagents, and the total is their sum", async () => {
  const metrics = await measure({
    s: [
      begins(1),
      retry("m", { target: "model" }),
      replies({ attempts: 2 }),
      script("a"),
      call("a.0"),
      retry("a.0"),
      result("a.0", { parent: "a", attempts: 2 }),
      ...nested("a.1", { ok: false, bytes: 20 }),
      ...nested("a.2", { name: "sleep", durationMs: 9000 }),
      ...nested("a.3", { name: "subagent", subagent: "child", durationMs: 9000, bytes: 5 }),
      result("a", { preview: "é", durationMs: 20_000 }),
      replies(),
      stops(1),
    ],
    child: [begins(1), replies(), call("direct"), result("direct"), stops(1)],
  });
  const first = { steps: 2, tokens: 270, cost: 0.5, providerMs: 800, toolMs: 90, scripts: 1, calls: 5, errors: 1 };
  expect(metrics.perStep).toMatchObject([
    { ...first, model: "big", retries: 2, recovered: 2, subagents: 1, bytesKeptOut: 1023 },
    { steps: 1, tokens: 135, calls: 0, bytesKeptOut: 0 },
  ]);
  expect(metrics).toMatchObject({ ...first, steps: 3, tokens: 405, inputTokens: 30, cost: 0.75, providerMs: 1200 });
});

test("an unknown price is not zero, and a compaction costs tokens but is no step", async () => {
  const metrics = await measure({ s: [begins(1), replies({ purpose: "compaction" }), replies({ cost: null })] });
  expect(metrics).toMatchObject({ steps: 1, tokens: 270, cost: null });
  expect(metrics.perStep).toMatchObject([
    { kind: "compaction", cost: 0.25 },
    { kind: "reply", cost: null },
  ]);
});

test("a user's failed script is one error, and so is a model that never replies", async () => {
  const { perStep } = await measure({
    s: [
      begins(1),
      script("a"),
      result("a", { ok: false, journal: "j" }),
      failure,
      stops(1, "failed"),
      begins(2),
      retry("m", { target: "model" }),
      failure,
      stops(2, "failed"),
    ],
  });
  expect(perStep).toMatchObject([
    { turn: 1, kind: "script", steps: 0, errors: 1, bytesKeptOut: 0 },
    { turn: 2, kind: "reply", model: null, errors: 1, retries: 1 },
  ]);
});
