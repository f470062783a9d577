import { recordOf } from "../../../core/host/store/records.ts";
import type { ScriptPage } from "../../../core/ledger.ts";
import { enterPhase, scriptOf } from "../../../core/phases.ts";
import { warningOf } from "../../../core/policy/fit.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import type { NumberedInput, PromptContent, ScriptSource } from "../../../core/session.ts";
import { wellFormed } from "../../../core/text.ts";
import type { Services } from "../step/services.ts";
import { advance, takeStepFromLatest } from "../turn/advance.ts";
import { programOf } from "../ledger/amended-job.ts";
import { isScriptPage, pagesOf } from "../ledger/pages.ts";
import { closeTurn } from "./close.ts";
import { nextTurnKind, readInbox, takeInput } from "../turn/inbox.ts";
import { beginRun, beginTurn } from "../turn/lifecycle.ts";
import { turnWithSubagents, rootOfSubagent, stepsLeft } from "../turn/limits.ts";
import type { Step } from "../step/step.ts";

export interface OpenRequest {
  sessionId: string;
  /** Where the workflow last saw the session. */
  seen?: StepRef;
  /** From the `resume` signal. `id` makes a retry of this activity add nothing. */
  resume?: { id: string; prompt?: string };
}

/** Loads the checkpoint, and starts or resumes a turn if the inbox asks for one. */
export async function openSession(services: Services, { sessionId, resume }: OpenRequest): Promise<Position> {
  if (resume) await storeResume(services, sessionId, resume);
  return takeStepFromLatest(services, sessionId, async (step): Promise<boolean> => {
    const { checkpoint } = step;
    // A running turn reads the inbox at each of its steps, and a step here would race with those.
    if (checkpoint.state === "running") return false;
    const inputs = await readInbox(step);
    const resumes = inputs.some((input) => input.kind === "resume");
    const interrupts = inputs.some((input) => input.kind !== "resume" && input.kind !== "approve");

    if (checkpoint.state === "paused" && interrupts) await closeTurn(step);
    if (resumes && checkpoint.queue.length === 0) await queueAmend(step, inputs);
    if (checkpoint.state !== "paused" && checkpoint.queue.length > 0) await startTurn(step);
    else if (resumes && canResume(step)) await resumeTurn(step);
    else return inputs.length > 0;
    await advance(step);
    return true;
  });
}

async function storeResume(
  { store }: Services,
  sessionId: string,
  { id, prompt }: NonNullable<OpenRequest["resume"]>,
): Promise<void> {
  if (prompt === undefined) return void (await store.inputs.add(sessionId, id, { kind: "resume" }, []));
  const content = recordOf([{ type: "text", text: wellFormed(prompt) }] satisfies PromptContent);
  await store.inputs.add(sessionId, id, { kind: "prompt", content: content.hash }, [content]);
}

async function startTurn(step: Step): Promise<void> {
  beginTurn(step, nextTurnKind(step));
  await takeInput(step);
  const { hooks, missing, unfitRules } = await step.toolbox();
  for (const { name, reason, broken } of missing) {
    if (broken) step.warn(`${name} is unavailable: ${reason}`);
  }
  for (const rule of unfitRules) step.warn(warningOf(rule));
  if (step.turn.number === 1) await hooks.notify({ type: "session_start" });
  await hooks.notify({ type: "turn_start", turn: step.turn.number });
}

async function isOfLastTurn({ store, session, checkpoint, turn }: Step, page: ScriptPage): Promise<boolean> {
  if (checkpoint.ledger !== undefined) return page.turn === turn.number;
  // The one page of format 1 may be of any turn, and only the log tells which.
  for await (const event of store.events.read(session.id, turn.afterEvent))
    if (event.type === "tool_result" && event.journal === page.journal) return true;
  return false;
}

/** To resume a script of the user's own that failed or was cancelled is to amend it unchanged, in a new turn. */
async function queueAmend(step: Step, inputs: NumberedInput[]): Promise<void> {
  const { checkpoint, turn } = step;
  if (turn.kind !== "script" || (checkpoint.state !== "failed" && checkpoint.state !== "cancelled")) return;
  const page = (await pagesOf(step)).filter(isScriptPage).findLast(({ rewound }) => !rewound);
  const program = page && (await isOfLastTurn(step, page)) ? await programOf(step, page) : undefined;
  const resume = inputs.findLast((input) => input.kind === "resume");
  if (!program || !resume) return;
  const { language, source, input } = program;
  const directive = page?.directive === "force" ? "force" : "amend";
  const script = step.put({ language, source, input, name: checkpoint.title, directive } satisfies ScriptSource);
  checkpoint.queue.push({ output: turn.output, ...resume, kind: "script", script });
}

/** After a failure or a cancel the model can be asked again. */
function canResume({ checkpoint: { state }, turn }: Step): boolean {
  return state === "paused" || (state !== "completed" && turn.kind !== "script");
}

async function resumeTurn(step: Step): Promise<void> {
  const { turn } = step;
  const total = await turnWithSubagents(step, await rootOfSubagent(step));
  if (stepsLeft(await step.settings(), total) <= 0) turn.forgivenSteps = total.usage.steps;
  for (const id of scriptOf(turn)?.subagents ?? []) {
    await step.services.store.inputs.add(id, step.id, { kind: "resume", yes: turn.yes }, []);
  }
  turn.streaks = { discarded: turn.streaks.discarded, compactions: 0 };
  if (turn.phase.kind === "done") enterPhase(turn, { kind: turn.kind === "compact" ? "compact" : "model" });
  if (step.checkpoint.state !== "paused") await step.runHooks((hooks) => hooks.turnReopened?.(step));
  beginRun(step);
}
