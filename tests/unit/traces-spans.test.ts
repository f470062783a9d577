import { expect, test } from "@jest/globals";
import type { SessionEvent } from "../../core/events.ts";
import { SpanBuilder, spansOf } from "../../core/spans.ts";
import { spanIdOf } from "../../core/traces/span.ts";
import { begins, call, logOf, replies, result, retry, script, stops, TRACE_ID } from "./traces-support.ts";

/** Each span as the path to it, and its status. */
function outline(events: SessionEvent[]) {
  const spans = spansOf("s", events);
  const path = (id?: string): string[] => {
    const span = spans.find(({ spanId }) => spanId === id);
    return id === undefined ? [] : [...path(span!.parentId), span!.label];
  };
  return spans.map((span) => `${path(span.spanId).join(" > ")} (${span.status})`);
}
const labelled = (events: SessionEvent[], label: string) => spansOf("s", events).find((span) => span.label === label)!;
const approval = (id: string) => ({ type: "approval", request: { id, callId: id, kind: "approval", tool: "shell" } });

const FULL = [
  begins(1),
  { type: "user_message", text: "Go", media: [] },
  { type: "delta", channel: "text", text: "Lo" },
  { type: "retract" },
  retry("m", { target: "model", kind: "restart" }),
  replies({ attempts: 2 }),
  { type: "reasoning", text: "Hmm" },
  { type: "assistant_message", text: "Looking" },
  script("a"),
  call("a.0"),
  retry("a.0"),
  result("a.0", { attempts: 2 }),
  { type: "replay", parent: "a", calls: 1, durationMs: 5 },
  approval("a.1"),
  { type: "decision", requestId: "a.1", tool: "shell", approved: false, by: "me" },
  call("a.2"),
  result("a"),
  replies({ model: "small" }),
  stops(1),
];
const PAUSED = [begins(2), script("b"), call("b.0"), retry("b.0"), stops(2, "paused")];
const RESUMED = [begins(2, "again"), result("b.0"), result("b"), stops(2, "completed", { runId: "again" })];

test("spans nest from the turn down to the attempt", () => {
  expect(outline(logOf(...FULL)).map((line) => line.replace("turn 1: Go", "T"))).toEqual([
    "T (ok)",
    "T > big (ok)",
    "T > big > attempt 1 (error)",
    "T > big > attempt 2 (ok)",
    "T > big > a (ok)",
    "T > big > a > a.0 (ok)",
    "T > big > a > a.0 > attempt 1 (error)",
    "T > big > a > a.0 > attempt 2 (ok)",
    "T > big > a > restart: replayed 1 call (ok)",
    "T > big > a > approval: shell (denied)",
    "T > big > a > a.2 (abandoned)",
    "T > small (ok)",
  ]);
});

test("spans carry the GenAI names, and mark recoveries and restarts", () => {
  const events = logOf(...FULL);
  expect(labelled(events, "big")).toMatchObject({ name: "chat big", traceId: TRACE_ID, start: 2000, end: 6000 });
  expect(labelled(events, "big").attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.conversation.id": "s",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.response.finish_reasons": ["end_turn"],
    "gen_ai.usage.input_tokens": 130,
    "gen_ai.usage.cache_read.input_tokens": 100,
    "gen_ai.usage.output_tokens": 5,
    "perdure.cost": 0.25,
    "perdure.thought": "Hmm",
    "perdure.reply": "Looking",
    "perdure.restarts": 1,
  });
  expect(labelled(events, "small")).toMatchObject({ start: 17_600, end: 18_000 });
  expect(labelled(events, "small").attributes).not.toHaveProperty(["perdure.recovered"]);
  expect(labelled(events, "a").attributes["perdure.restarts"]).toBe(1);
  expect(labelled(events, "a.0").attributes).toMatchObject({
    "gen_ai.tool.name": "read_file",
    "gen_ai.tool.call.arguments": '{"path":"private.txt"}',
    "gen_ai.tool.call.result": "private",
    "perdure.recovered": true,
    "perdure.attempts": 2,
  });
});

test("a script stays open across a pause, and the next run hangs under the first", () => {
  expect(outline(logOf(...PAUSED)).slice(0, 3)).toEqual([
    "turn 2 (paused)",
    "turn 2 > b (open)",
    "turn 2 > b > b.0 (open)",
  ]);
  expect(outline(logOf(...PAUSED, ...RESUMED))).toEqual(
    expect.arrayContaining(["turn 2 (paused)", "turn 2 > b > b.0 (ok)", "turn 2 > turn 2, resumed (ok)"]),
  );
});

test("what was denied or cancelled is marked so, and not as an error", () => {
  const fails = (id: string, name: string) => result(id, { ok: false, error: { name, message: "" } });
  const denial = { type: "decision", requestId: "a.0", approved: false, by: "ada" };
  const calls = [call("a.0"), fails("a.0", "Denied"), call("a.1"), fails("a.1", "ToolError")];
  const cancel = [call("a.2"), fails("a.2", "Interrupted"), fails("a", "Cancelled"), stops(1, "cancelled")];
  expect(outline(logOf(begins(1), script("a"), approval("a.0"), denial, ...calls, ...cancel))).toEqual([
    "turn 1 (cancelled)",
    "turn 1 > a (cancelled)",
    "turn 1 > a > approval: shell (denied)",
    "turn 1 > a > a.0 (denied)",
    "turn 1 > a > a.1 (error)",
    "turn 1 > a > a.2 (cancelled)",
  ]);
});

test("a model call that a cancel or an error cuts off ends with its turn", () => {
  const streaming = [begins(1), { type: "delta", channel: "text", text: "x" }];
  expect(outline(logOf(...streaming))).toEqual(["turn 1 (open)", "turn 1 > model (open)"]);
  expect(outline(logOf(...streaming, stops(1, "cancelled")))).toEqual([
    "turn 1 (cancelled)",
    "turn 1 > model (abandoned)",
  ]);
  const failed = stops(1, "failed", { error: { name: "ProviderError", message: "No" } });
  expect(labelled(logOf(...streaming, failed), "model").attributes["error.type"]).toBe("ProviderError");
});

test.each([
  ["resumed", [...FULL, ...PAUSED, ...RESUMED]],
  ["cancelled while paused", [...PAUSED, stops(2, "cancelled"), begins(3), call("c"), stops(3)]],
  ["asked twice", [begins(1), call("q"), approval("q"), retry("q", { nextAttemptAt: 1e9 }), approval("q"), stops(1)]],
])("every span of a turn that is %s ends once, wherever the builder is restarted", (_, bodies) => {
  const events = logOf(...bodies);
  const ended = (builder: SpanBuilder, from: number, to?: number) =>
    events.slice(from, to).flatMap((event) => builder.add(event).filter((span) => span.end !== undefined));
  const whole = ended(new SpanBuilder("s"), 0);
  expect(whole.map((span) => span.spanId).sort()).toEqual(
    spansOf("s", events)
      .map((span) => span.spanId)
      .sort(),
  );
  expect(whole.filter(({ start, end }) => end! < start || end! > events.at(-1)!.at)).toEqual([]);
  for (let cut = 0; cut < events.length; cut++) {
    const [killed, next] = [new SpanBuilder("s"), new SpanBuilder("s")];
    const before = ended(killed, 0, cut);
    ended(next, killed.restartAfter, cut);
    expect([...before, ...ended(next, cut)]).toEqual(whole);
  }
});

test("a subagent's turn sits under its caller's call", () => {
  const parent = labelled(logOf(begins(1), script("a"), call("a.0", { subagent: "child" })), "a.0");
  const [child] = spansOf("child", logOf(begins(1, "other", "f".repeat(32))), { traceId: TRACE_ID, callId: "a.0" });
  expect(parent.attributes["perdure.subagent"]).toBe("child");
  expect(child).toMatchObject({ traceId: TRACE_ID, parentId: parent.spanId, name: "invoke_agent subagent" });
});

test("20,000 neighbouring calls get distinct ids", () => {
  const ids = Array.from({ length: 20_000 }, (_, n) => spanIdOf(`0123456789ab.${n % 300}.${Math.floor(n / 300)}`));
  expect(new Set(ids).size).toBe(ids.length);
  expect(ids.filter((id) => !/^[0-9a-f]{16}$/.test(id))).toEqual([]);
});

const KEY = "hunter2-0123456789";
const url = "https://api.example/orders";

test.each<[string, object]>([
  ...["Authorization", "proxy-authorization", "X-API-Key", "Cookie", "PRIVATE-TOKEN", "X-Auth"].map(
    (name): [string, object] => [name, { url, headers: { [name]: `token ${KEY}` } }],
  ),
  ["shortened headers", { url, headers: JSON.stringify({ Authorization: `token ${KEY}` }).slice(0, -6) }],
  ["a URL's password", { url: `https://me:${KEY}@api.example/orders` }],
  ["a URL's parameter", { url: `${url}?api_key=${KEY}&page=2` }],
  ["a body", { url, body: JSON.stringify({ client_secret: KEY }) }],
  ["curl's header", { command: `curl -H "X-Api-Key: ${KEY}" ${url}` }],
  ["a variable", { command: `API_TOKEN=${KEY} curl ${url}` }],
])("a credential in %s is in no span, and the arguments stay JSON", (_, args) => {
  const summary = Object.values(args)[0];
  const spans = spansOf("s", logOf(begins(1), call("a", { arguments: args, summary }), result("a"), stops(1)));
  expect(JSON.stringify(spans)).not.toContain("hunter2");
  const shown = spans[1]!.attributes["gen_ai.tool.call.arguments"]!;
  expect(Object.keys(JSON.parse(shown))).toEqual(Object.keys(args));
  expect(shown).toContain("api.example/orders");
});

test("a header's value is also left out of the prompt, the script and the reply that hold it under no name", () => {
  const events = logOf(
    begins(1),
    { type: "user_message", text: `Use ${KEY}`, media: [] },
    call("a", { arguments: {}, script: { language: "typescript", source: `const k = "${KEY}"` } }),
    call("a.0", { arguments: { url, headers: { Authorization: `Bearer ${KEY}`, Accept: "text/csv" } } }),
    result("a.0", { preview: `{"headers":{"set-cookie":"id=hunter2"},"body":"${KEY} has expired"}` }),
    result("a"),
    stops(1),
  );
  const text = JSON.stringify(spansOf("s", events));
  expect(text).not.toContain("hunter2");
  expect(text).toMatch(/const k = .*text\/csv.*has expired/);
});
