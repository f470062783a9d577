import type { Path, Sharing } from "../../../core/host/store/shared.ts";
import type { Hash, Json } from "../../../core/json.ts";
import type { JournalSlice, JournalStart, Settled } from "../../../sandbox/journal.ts";
import type { StepDraft } from "../step/draft.ts";
import { type Sharer, sharerFor } from "./sharer.ts";

/** The parts of a program that other runs of the same script have too. */
const PROGRAM_PARTS = ["source", "compiled", "functions", "input"] as const;

/** Adds a record to a journal. Its large results, arguments and code are stored once, however many records have them. */
export function writeJournal(
  step: StepDraft,
  record: JournalStart | JournalSlice,
  previous?: Hash,
  sharer: Sharer = sharerFor(step),
): Hash {
  const shared: NonNullable<Sharing["shared"]> = [];
  const share = (value: Json, ...path: Path): Json => {
    const hash = sharer(value);
    if (hash === undefined) return value;
    shared.push([path, hash]);
    return null;
  };
  const shareResults = (results: Settled[], ...path: Path): Settled[] =>
    results.map((each, index) =>
      each.outcome.ok
        ? { ...each, outcome: { ok: true, value: share(each.outcome.value, ...path, index, "outcome", "value") } }
        : each,
    );

  let rest: object = record;
  if ("program" in record) {
    const parts = PROGRAM_PARTS.map((part) => [part, share(record.program[part], "program", part)]);
    rest = { program: { ...record.program, ...Object.fromEntries(parts) } };
  } else if ("turns" in record) {
    const turns = record.turns.map(({ settled, clock, asked }, turn) => ({
      settled: shareResults(settled, "turns", turn, "settled"),
      clock,
      asked: asked.map((call, index) => ({ ...call, args: share(call.args, "turns", turn, "asked", index, "args") })),
    }));
    const { late, end } = record;
    const next = end?.ok && end.next && { input: share(end.next.input, "end", "next", "input") };
    rest = { ...record, turns, late: late && shareResults(late, "late"), ...(next && { end: { ...end, next } }) };
  }
  return step.putForScript(shared.length > 0 ? { ...rest, shared } : rest, previous);
}
