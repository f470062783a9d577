import { expect, test } from "@jest/globals";
import { matchesAnswer, matchesArguments } from "../../../client/evals/matching.ts";
import { scoreTask, summarize } from "../../../client/evals/scorecard.ts";
import { NO_USAGE } from "../../../core/usage.ts";

test.each<[string | number, string, boolean]>([
  [93, "It is 93.", true],
  ["93", "933", false],
  [93, "193", false],
  [93, "0.93", false],
  [93, "-93", false],
  [93, "93,000", false],
  [2, "K2", false],
  [1.2, "version 1.2.3", false],
  [-40, "−40 °C", true],
  [1234567, "1,234,567", true],
  [1e12, "1000000000001", false],
  [0.58, "0.57936384 km", true],
  ["0.5794", "0.57936384 km", true],
  [0.57, "0.57936384 km", false],
  [1, "0.57936384 km", false],
  ["0.580", "0.57936384", false],
  [1 / 3, "0.3333333333", true],
  [5.97e24, "5.972e+24 kg", true],
  ["0.58 kilometres", "0.579km", true],
  ["0.58 miles", "0.579 km", false],
  ["37 degrees Celsius", "37 °C", true],
  ["paris", "It is **Paris**.", true],
  ["Paris", "Parisian", false],
  ["New York", "York is new", false],
  ["2030-03-15", "Friday (2030-03-15)", true],
  ["2030-03-15", "2030-03-16", false],
])("the answer %j in %j: %s", (gold, text, matches) => {
  expect(matchesAnswer(gold, text)).toBe(matches);
});

test.each<[string, any, any, boolean]>([
  ["calculator", { expression: "0.12*3" }, { expression: "12 / 100 * 3" }, true],
  ["calculator", { expression: "2+3" }, { expression: "2 * 3" }, false],
  ["calculator", { expression: "a" }, { expression: "b" }, false],
  ["unit_convert", { value: "3", from: "Miles" }, { value: 3, from: "mi", to: "km" }, true],
  ["unit_convert", { value: 3 }, { value: 4 }, false],
  ["unit_convert", { value: 3 }, {}, false],
  ["unit_convert", { from: "km", to: "mi" }, { from: "mi", to: "km" }, false],
  ["local_search", { query: "Everest height" }, { query: "height of mount everest" }, true],
  ["local_search", { query: "K2 height" }, { query: "height of mount everest" }, false],
  ["read_file", { path: "A.txt" }, { path: "a.txt" }, false],
  ["sql", { params: [1, true] }, { params: [1, true] }, true],
  ["sql", { params: [1] }, { params: [1, 2] }, false],
])("%s with %j against %j: %s", (tool, gold, args, matches) => {
  expect(matchesArguments({ tool, args: gold }, { tool, args })).toBe(matches);
});

const result: any = { sessionId: "s", state: "completed", text: "4", pending: [], reason: null, usage: NO_USAGE };
const called = (name: string, args = {}) => ({ type: "tool_call", id: name, name, arguments: args });
const score = (calls: any[], events: any[], turn = result) =>
  scoreTask({ id: "t", prompt: "", calls, answer: 4 }, turn, events, 0);

test("a call stands for one gold call, in any order, and a script is no extra call", () => {
  const script = { ...called("execute_code"), script: {} };
  const gold = [{ tool: "a" }, { tool: "a" }, { tool: "mcp__s__b" }, { tool: "c" }];
  const row = score(gold, [script, called("mcp.s.b"), called("a"), called("d")]);
  expect(row).toMatchObject({ toolCorrectness: 0.5, argumentCorrectness: null, extraCalls: 1, passed: false });
  expect([score([], [script]).toolCorrectness, score([], [called("a")]).toolCorrectness]).toEqual([1, 0]);
});

test("a loose gold call gives way to a strict one, and tasks with no args do not dilute the rate", () => {
  const gold = [
    { tool: "a", args: { x: 1 } },
    { tool: "a", args: { x: 1, y: 2 } },
  ];
  expect(score(gold, [called("a", { x: 1, y: 2 }), called("a", { x: 1, y: 3 })]).argumentCorrectness).toBe(1);
  expect(summarize([score(gold, [called("a", { x: 1 })]), score([], [])], 0).argumentCorrectness).toBe(0.5);
});

test("a fault is recovered only if its call got past it, and a failed turn completes nothing", () => {
  const fault = (id: string, kind = "injected") => ({
    type: "retry",
    id,
    target: "tool",
    kind,
    cause: "Injected fault",
  });
  const events = [
    fault("a"),
    { type: "tool_result", id: "a", ok: true },
    fault("b"),
    { type: "tool_result", id: "b", error: { name: "TransientError", message: "b: gave up" } },
    fault("c"),
    fault("d", "restart"),
  ];
  const row = score([], events, { ...result, state: "failed" });
  expect(row).toMatchObject({ faultsInjected: 3, faultsRecovered: 1, completed: false });
});
