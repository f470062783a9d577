import type { Hash } from "../../json.ts";
import type { Checkpoint, PauseCause, Phase, Round, ScriptRun, TurnState } from "../../session.ts";

// JSON of an earlier format is brought up to date as it is read, and a session's next step stores it in today's.

/** Format 1 had no phases. What a turn did next followed from which of these fields were set. */
interface Format1Turn extends Omit<TurnState, "phase" | "streaks" | "pause" | "script">, Partial<TurnState["streaks"]> {
  request?: Hash;
  round?: Round;
  script?: ScriptRun & { completed: { recent: string[] } };
  answered?: boolean;
  compact?: boolean;
  reason?: string;
}

type StoredCheckpoint = Omit<Checkpoint, "turn"> & { turn: TurnState | Format1Turn };

/** Format 1 kept only the words of a pause. These are parts of them. */
const FORMAT_1_PAUSES: [words: string, cause: PauseCause][] = [
  ["in a loop", "loop"],
  ["--max-steps", "max_steps"],
  ["--max-tokens", "max_tokens"],
  ["--max-cost", "max_cost"],
  ["--max-seconds", "max_seconds"],
];

export function upgradeCheckpoint({ turn, ...rest }: StoredCheckpoint): Checkpoint {
  return { ...rest, turn: "phase" in turn ? turn : upgradeTurn(turn, rest.state) };
}

function upgradeTurn(old: Format1Turn, state: Checkpoint["state"]): TurnState {
  const { request, round, script, answered, compact, reason, discarded = 0, compactions = 0, repeats, ...kept } = old;
  const turn: TurnState = { ...kept, phase: phaseOf(old, state), streaks: { discarded, compactions, repeats } };
  if (reason === undefined) return turn;
  const cause = FORMAT_1_PAUSES.find(([words]) => reason.includes(words))?.[1] ?? "request";
  return { ...turn, pause: { cause, reason } };
}

function phaseOf({ kind, request, script, compact, ...turn }: Format1Turn, state: Checkpoint["state"]): Phase {
  const round = turn.round && { ...turn.round, thenCompact: compact };
  if (script) {
    const { completed, ...run } = script;
    const hasResults = completed.recent.some((summary) => summary !== "previous_results");
    // It kept no note of these, and the ledger loses nothing by a look at its journal.
    return {
      kind: "script",
      run: { ...run, hasResults, hasActed: true, hasFailures: true, isPlanDue: run.parked },
      round,
    };
  }
  if (round) return { kind: "round", round };
  if (request) return { kind: "submitted", source: request };
  if (kind === "script" || state === "completed" || state === "cancelled") return { kind: "done" };
  return { kind: compact || kind === "compact" ? "compact" : "model" };
}
