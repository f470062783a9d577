import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { readCursor } from "../../activities/reports/traces/cursor.ts";
import { connect } from "../../client/client.ts";
import { runs, says, thinks } from "../../client/testing/index.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { totalTokens } from "../../core/usage.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { serveCollector } from "../unit/traces-support.ts";

const stack = useStack();

async function clientFor(url: string, extra = {}) {
  const otel = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  const client = await connect({ env: { ...stack.env, ...otel, ...extra } });
  finalizers.unshift(() => client.close());
  return client;
}
const fileOf = (id: string) =>
  linesOf(join(sessionFolder(stack.home, id), "trace.jsonl")).map((line) => JSON.parse(line));
const idsOf = (spans: { spanId: string }[]) => spans.map((span) => span.spanId).sort();

test("a run with a subagent and a worker kill gives a receiver one connected trace, and metrics that add up", async () => {
  const collector = await serveCollector();
  const workspace = tempFolder({ "big.txt": "x".repeat(50_000) });
  const code = `const text = await read_file({ path: "big.txt" });
    await shell({ command: "touch started; until [ -e go ]; do sleep 0.02; done" });
    return text.length + (await subagent({ prompt: "Help" }));`;
  const { model } = await stack.model([thinks("Plan", runs(code)), says("Helped"), says("Done")]);
  const client = await clientFor(collector.url, model.env);
  const turn = await client.start("Go", { workspace, yes: true });
  const folder = sessionFolder(stack.home, turn.sessionId);
  await until(() => existsSync(join(workspace, "started")) && collector.spans().length === 2);
  // A kill between a collector's answer and the cursor's move sends that request again.
  await until(() => readCursor(folder).sent === readCursor(folder).written);
  await stack.kill("worker");
  writeFileSync(join(workspace, "go"), "");
  const { sessionId, state, usage } = await turn.result();
  expect(state).toBe("completed");

  const printed = (await stack.cli(["trace", sessionId])).stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  await until(() => collector.spans().length >= printed.length);
  const spans = collector.spans();
  expect(idsOf(spans)).toEqual(idsOf(printed));
  expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([(await client.show(sessionId)).traceId]));
  const path = (id?: string): string[] => {
    const span = spans.find(({ spanId }) => spanId === id);
    return id ? [...path(span.parentSpanId), span.name.replace(/^chat .*/, "chat").replace("execute_tool ", "")] : [];
  };
  const script = "invoke_agent perdure > chat > execute_code";
  expect(spans.map((span) => path(span.spanId).join(" > ")).sort()).toEqual([
    "invoke_agent perdure",
    "invoke_agent perdure > chat",
    "invoke_agent perdure > chat",
    script,
    ...["read_file", "replay", "shell", "shell > attempt", "shell > attempt", "subagent"].map(
      (end) => `${script} > ${end}`,
    ),
    `${script} > subagent > invoke_agent subagent`,
    `${script} > subagent > invoke_agent subagent > chat`,
  ]);
  const named = (name: string) => spans.find((span) => span.name === `execute_tool ${name}`).attributes;
  expect(named("shell")).toMatchObject({ "perdure.recovered": true, "perdure.restarts": 1 });
  expect(idsOf([...fileOf(sessionId), ...fileOf(named("subagent")["perdure.subagent"])])).toEqual(idsOf(printed));
  expect(fileOf(sessionId)[0].attributes["perdure.thought"]).toBe("Plan");

  const { json: metrics } = await stack.cli(["metrics", sessionId, "--json"]);
  expect(metrics).toMatchObject({ steps: 3, tokens: totalTokens(usage), calls: 3, errors: 0, subagents: 1 });
  expect(metrics.perStep.map((step: any) => step.steps)).toEqual([2, 1]);
  expect(metrics.bytesKeptOut).toBeGreaterThan(50_000);
  expect((await stack.cli(["metrics", sessionId])).stdout).toMatch(/^total .* 50\.\d kB$/m);
}, 120_000);

test("a silent collector holds up no session, and the next worker sends what had ended", async () => {
  const collector = await serveCollector();
  collector.answer = "silence";
  const client = await clientFor(collector.url, { OTEL_EXPORTER_OTLP_TIMEOUT: "600000" });
  const options = { workspace: tempFolder({ a: "A" }), yes: true, settings: { inject_faults: { rate: 1 } } };
  const source = 'return await read_file({ path: "a" })';
  const { sessionId } = await client.runScript(source, options);
  await until(() => collector.refused > 0);
  expect((await client.runScript(source, { sessionId, yes: true })).value).toBe("A");
  collector.answer = 200;
  await stack.kill("worker");
  await until(() => collector.spans().filter((span) => !span.parentSpanId).length === 2);
  expect(idsOf(collector.spans())).toEqual(idsOf(fileOf(sessionId)));
  const attempts = collector
    .spans()
    .filter((span) => span.name === "attempt")
    .slice(0, 3);
  expect(attempts.map((span) => span.attributes["error.type"])).toEqual(["InjectedFault", "InjectedFault", undefined]);
  const { json: metrics } = await stack.cli(["metrics", sessionId, "--json"]);
  expect(metrics.perStep[0]).toMatchObject({ kind: "script", calls: 1, retries: 2, recovered: 1 });
}, 120_000);
