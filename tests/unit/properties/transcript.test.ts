import { expect, test } from "@jest/globals";
import { ApplicationFailure } from "@temporalio/common";
import fc from "fast-check";
import { z } from "zod";
import { callTool } from "../../../activities/engine/calls/call-tool.ts";
import { runScript } from "../../../activities/engine/script/run-script.ts";
import { builtIn } from "../../../activities/engine/tool.ts";
import { cancelTurn, pauseTurn } from "../../../activities/engine/control/close.ts";
import { callModel } from "../../../activities/engine/turn/model.ts";
import { openSession } from "../../../activities/engine/control/open.ts";
import { positionOf } from "../../../activities/engine/turn/position.ts";
import {
  breaks,
  calls,
  fails,
  runs,
  says,
  serveScriptedModel,
  thinks,
  together,
} from "../../../client/testing/index.ts";
import { finalizers } from "../../support/basics.ts";
import { Crash, createHost, NEVER } from "../../support/host.ts";

const script = runs("await Promise.all([act({}), act({})]); return await act({});");
const REPLIES = {
  text: says("Words"),
  empty: says(""),
  "only reasoning": thinks("Hm"),
  script: thinks("A plan", script),
  "failing script": runs("await act({}); throw new Error('No');"),
  "ill-typed script": runs("missing()"),
  "direct calls": together(calls("act"), calls("act")),
  mixed: thinks("Much to do", together(says("Now"), calls("act"), script, calls("no such tool"), calls("act"))),
  malformed: calls("act", '{"a":'),
  truncated: { ...together(says("Cut"), script), stop: "truncated" },
  refusal: { ...script, stop: "refusal" },
  discarded: { ...script, stop: "discard" },
  "broken stream": breaks(script),
  overloaded: fails(529),
  rejected: fails(400),
} as const;

let replies: (keyof typeof REPLIES)[] = [];
// A model remembers what it has declined, so each run has its own.
let modelsUsed = 0;
// It refuses what the real APIs refuse: a call without its result, empty text, reasoning whose past has changed.
const model = await serveScriptedModel(() => REPLIES[replies.shift() ?? "text"]);
finalizers.push(() => model.close());
const act = { name: "act", description: "Act", input: z.object({}), effects: [], run: () => "Done" };
const host = await createHost([builtIn({ ...act, recovery: "unknown", exposure: "both" })], model.env);
const { store } = host;

const moves = fc.oneof(
  { weight: 7, arbitrary: fc.constant("go on") },
  { weight: 2, arbitrary: fc.constantFrom("after-claim", "after-effect", "before-commit", "after-commit") },
  { weight: 3, arbitrary: fc.constantFrom("prompt", "cancel", "pause", "resume") },
);

/** Does one thing that a workflow or a user could do now. */
async function makeMove(sessionId: string, move: string, prompts: string[]) {
  const session = (await store.sessions.get(sessionId))!;
  const services = host.dyingAt(move);
  const step = { sessionId, after: session.step };
  const stop = { ...step, throughInput: session.lastInput };
  const { next } = positionOf(session);
  if (move === "cancel") return cancelTurn(services, stop);
  if (move === "pause") return pauseTurn(services, { ...stop, modelRuns: false }, NEVER);
  if (move === "resume") return openSession(services, { sessionId, resume: { id: `resume ${session.step}` } });
  if (move === "prompt" || (next.kind === "stopped" && !next.more)) {
    prompts.push(`Prompt ${prompts.length}.`);
    return host.addPrompt(sessionId, prompts.at(-1)!);
  }
  if (next.kind === "stopped") return openSession(services, { sessionId });
  if (next.kind === "model") return callModel(services, step, 1, NEVER);
  const finished = next.calls.slice(-1).map(({ id }) => id);
  for (const id of finished) await callTool(services, id, NEVER);
  return runScript(services, { ...step, finished }, NEVER);
}

test.each(["anthropic", "openai", "openai-chat", "ollama"] as const)(
  "%s: after any replies, crashes, cancels and pauses the transcript is valid, and but for refusals only grows and holds each prompt once",
  async (provider) => {
    const anyReplies = fc.array(fc.constantFrom(...(Object.keys(REPLIES) as typeof replies)), { minLength: 8 });
    const property = fc.asyncProperty(
      anyReplies,
      fc.array(moves, { minLength: 20, maxLength: 40 }),
      async (planned, played) => {
        replies = [...planned];
        model.requests.length = 0;
        const sessionId = await host.newSession({ provider, model: `scripted-${modelsUsed++}` });
        const prompts: string[] = [];
        for (const move of played) {
          await makeMove(sessionId, move, prompts).catch((error) => {
            if (!(error instanceof Crash || error instanceof ApplicationFailure)) throw error;
          });
        }

        replies = [];
        await makeMove(sessionId, "prompt", prompts);
        const isAnswered = async () => {
          const { next } = positionOf((await store.sessions.get(sessionId))!);
          return next.kind === "stopped" && !next.more && next.state === "completed";
        };
        for (let steps = 0; !(await isAnswered()); steps++) {
          expect(steps).toBeLessThan(30);
          await makeMove(sessionId, "go on", prompts);
        }

        const { requests } = model;
        expect(requests.flatMap(({ refused }) => refused ?? [])).toEqual([]);
        const refusalsIn = (text: string) => text.split("A request was declined").length - 1;
        const { text: last } = requests.at(-1)!;
        const kept = prompts.filter(
          (prompt) => refusalsIn(last) === 0 || last.includes(prompt) || prompt === prompts.at(-1),
        );
        expect(last.match(/Prompt \d+\./g)).toEqual(kept);
        for (const [index, { text }] of requests.slice(0, -1).entries()) {
          const next = requests[index + 1].text;
          if (refusalsIn(next) === refusalsIn(text)) expect(next.slice(0, text.length)).toBe(text);
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 12, endOnFailure: true });
  },
);
