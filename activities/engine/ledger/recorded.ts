// Reads one journal as the ledger sees it: each call, with what became of it.
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Hash } from "../../../core/json.ts";
import type { ScriptPage } from "../../../core/ledger.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { JournalSlice, JournalStart, Lane, Settled } from "../../../sandbox/journal.ts";
import { isRelays } from "../../../sandbox/cpython/protocol.ts";
import { conductOf } from "../calls/gate.ts";
import { type Conduct, conductOfDeclared, isLasting, isRead, isServerFault, leavesDoubt } from "../conduct.ts";
import { type Call, Occurrences } from "../live/identity.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";

/** `refused` is a person's denial. `unmade` never started, or was cut off while it only read or waited. */
type CallState = "done" | "failed" | "uncertain" | "refused" | "unmade";

export interface RecordedCall extends Call {
  callId: string;
  conduct: Conduct;
  state: CallState;
  outcome?: Outcome;
  /** For a call that failed or is uncertain: the error's name, the exit code or the status. */
  cause?: string;
  /** An amend gave it an earlier result. */
  reused: boolean;
  /** How many of the script's calls ended before it. */
  order: number;
  /** The session of a subagent. */
  childId?: string;
}

function judgeError(error: ErrorInfo): Pick<RecordedCall, "state" | "cause"> {
  const { name, code } = error;
  if (name === "Cancelled") return { state: "unmade" };
  if (isServerFault(error)) return { state: "uncertain", cause: `status ${code}` };
  const cause = name === "ToolError" && code !== undefined ? String(code) : name;
  return { state: leavesDoubt(error) ? "uncertain" : "failed", cause };
}

export function judge(conduct: Conduct, outcome: Outcome): Pick<RecordedCall, "state" | "cause"> {
  const verdict = outcome.ok ? (conduct.judge?.(outcome.value) ?? { state: "done" }) : judgeError(outcome.error);
  // Whatever is safe to repeat can simply be made again.
  const mayActTwice = isLasting(conduct) && (conduct.kind !== "harmless" || conduct.alters === "part");
  return verdict.state === "uncertain" && !mayActTwice ? { ...verdict, state: "failed" } : verdict;
}

/** Whether an amend of a script that completed would have this call to make up for. */
export function leavesWork({ kind }: Conduct, state: CallState): boolean {
  return (state === "failed" || state === "uncertain") && kind !== "local-read" && kind !== "wait";
}

export async function journalStart(records: Pick<StepDraft, "readChain">, journal: Hash): Promise<JournalStart> {
  return (await records.readChain<JournalStart>(journal).next()).value as JournalStart;
}

/** In the order of asking. A script can read more than fits in memory, so a read keeps its value only if `keepsRead`. */
export async function readScript(
  step: Pick<StepDraft, "readChain">,
  toolbox: Pick<Toolbox, "tools" | "context">,
  { script, journal, rewound }: Pick<ScriptPage, "script" | "journal" | "rewound">,
  keepsRead: (read: RecordedCall) => boolean = () => false,
): Promise<RecordedCall[]> {
  const occurrences = new Occurrences();
  const calls: RecordedCall[] = [];
  const remote = new Set<number>();
  let order = 0;

  function ask(asked: AskedCall): void {
    const conduct = conductOf(toolbox, asked) ?? { kind: "opaque-read" };
    const callId = `${script}.${asked.id}`;
    // A carrier's arguments hold results, which are not to be kept.
    const call = occurrences.next(isRelays(asked) ? { ...asked, args: null } : asked);
    calls[asked.id] = { ...call, callId, conduct, state: "unmade", reused: false, order: Infinity };
  }
  function park(call: RecordedCall, lane: Lane): void {
    // The tool may be gone by now, as when its server is down, but the journal knows what it had declared.
    if (lane.kind === "activity" && !toolbox.tools.has(call.name)) call.conduct = conductOfDeclared(lane);
    if (lane.kind === "activity" && lane.effects.includes("network") && call.conduct.kind !== "command")
      remote.add(call.id);
    if (lane.kind !== "subagent") return;
    call.conduct = { kind: "harmful" };
    call.childId = lane.childId;
    if (!call.outcome) [call.state, call.cause] = ["failed", "Interrupted"];
  }
  function settle({ id, outcome, by }: Settled): void {
    const call = calls[id]!;
    if (isRelays(call)) return;
    const { state, cause } =
      by === "person" ? { state: "refused" as const, cause: undefined } : judge(call.conduct, outcome);
    calls[id] = { ...call, state, cause, outcome, reused: by === "ledger", order: order++ };
    if (outcome.ok && isRead(call.conduct) && !keepsRead(calls[id])) calls[id].outcome = { ok: true, value: null };
  }

  for await (const slice of step.readChain<JournalStart | JournalSlice>(journal)) {
    if (!("turns" in slice)) continue;
    for (const exchange of slice.turns) {
      exchange.settled.forEach(settle);
      exchange.asked.forEach(ask);
    }
    slice.late?.forEach(settle);
    for (const [id, lane] of slice.lanes) park(calls[id]!, lane);
  }
  const made = calls.filter((call) => !isRelays(call));
  if (!rewound) return made;
  const undone = { state: "unmade", outcome: undefined, reused: false, childId: undefined } as const;
  return made.map((call) => (remote.has(call.id) ? call : { ...call, ...undone }));
}

export function tookEvent({ name, outcome }: RecordedCall): boolean {
  return name === "wait_for_event" && outcome?.ok === true && outcome.value !== null;
}

function orderOfLastEffect(calls: RecordedCall[]): number {
  let last = -1;
  for (const { conduct, state, order } of calls) {
    const mayHaveActed = state === "done" || state === "uncertain";
    if (mayHaveActed && !isRead(conduct) && conduct.kind !== "wait") last = Math.max(last, order);
  }
  return last;
}

/** Waits for an event that ran out, and that no effect followed. An amend waits anew, since the event may have come by now. */
export function lastTimeouts(calls: RecordedCall[]): RecordedCall[] {
  const lastEffect = orderOfLastEffect(calls);
  return calls.filter((call) => call.name === "wait_for_event" && !tookEvent(call) && call.order > lastEffect);
}

/** The reads that a successful effect followed. An amend must see the same, to take the same path to that effect. */
export function readsBeforeEffects(calls: RecordedCall[]): RecordedCall[] {
  const lastEffect = orderOfLastEffect(calls);
  // A local read's error, such as a missing file, is an answer too. Any other failed read is tried again.
  const isAnswer = ({ state, conduct }: RecordedCall): boolean =>
    state === "done" || (state === "failed" && conduct.kind === "local-read");
  return calls.filter((call) => isRead(call.conduct) && call.order < lastEffect && isAnswer(call));
}
