import { expect, test } from "@jest/globals";
import { upgradeCheckpoint } from "../../core/host/store/upgrade.ts";
import { enterPhase } from "../../core/phases.ts";
import { emptyTurn, firstCheckpoint } from "../../core/session.ts";

test("a turn refuses a phase that cannot follow its own, and keeps its own", () => {
  const turn = emptyTurn(1, "prompt", 0);
  const round = { kind: "round", round: { reply: "hash" } } as const;
  expect(() => enterPhase(turn, round)).toThrow('from the phase "done" to "round"');
  enterPhase(turn, { kind: "model" });
  enterPhase(turn, round);
  // Its calls would stay unanswered, and providers refuse such a transcript.
  expect(() => enterPhase(turn, { kind: "done" })).toThrow('from the phase "round" to "done"');
  expect(turn.phase).toBe(round);
});

const { phase: _phase, streaks: _streaks, ...FORMAT_1_TURN } = emptyTurn(3, "prompt", 7);
const upgraded = (state, fields) =>
  upgradeCheckpoint({ ...firstCheckpoint("settings", ""), state, turn: { ...FORMAT_1_TURN, ...fields } });
const round = { reply: "reply", results: "results" };
const script = (...recent: string[]) => ({ id: "s", completed: { count: recent.length, recent } });

test.each([
  ["running", { answered: false }, { kind: "model" }],
  ["failed", {}, { kind: "model" }],
  ["failed", { compact: true }, { kind: "compact" }],
  ["running", { round }, { kind: "round", round }],
  ["paused", { round, compact: true }, { kind: "round", round: { ...round, thenCompact: true } }],
  ["running", { kind: "script", request: "source" }, { kind: "submitted", source: "source" }],
  ["paused", { round, script: script("shell: ls") }, { kind: "script", round, run: { id: "s", hasResults: true } }],
  ["running", { script: script("previous_results") }, { kind: "script", run: { hasResults: false } }],
  ["failed", { kind: "script" }, { kind: "done" }],
  ["cancelled", {}, { kind: "done" }],
  ["completed", { answered: true }, { kind: "done" }],
])("a %s turn of format 1 with %j gets its phase", (state, fields, phase) => {
  const checkpoint = upgraded(state, fields);
  expect(checkpoint.turn.phase).toMatchObject(phase);
  expect(Object.keys(checkpoint.turn).sort()).toEqual(Object.keys(emptyTurn(0, "prompt", 0)).sort());
  expect(upgradeCheckpoint(checkpoint)).toEqual(checkpoint);
});

test.each([
  ["Paused on request.", "request"],
  ["The model is in a loop: it made the same call with the same result 3 times in a row.", "loop"],
  ["The turn reached its limit of 2 steps. Resume for as many again, or with a higher --max-steps.", "max_steps"],
  ["The turn reached its limit of 9 tokens. Resume with a higher --max-tokens.", "max_tokens"],
  ["The turn has a cost limit, but its cost is unknown. Resume with --max-cost 0.", "max_cost"],
  ["The turn reached its time limit of 1 second. Resume with a higher --max-seconds.", "max_seconds"],
])("format 1's pause %j gets its cause, and keeps its counts", (reason, cause) => {
  const repeats = { signature: "hash", count: 2 };
  expect(upgraded("paused", { reason, repeats, compactions: 1 }).turn).toMatchObject({
    pause: { cause, reason },
    streaks: { discarded: 0, compactions: 1, repeats },
  });
});
