// Sets what an edit did in a backtest against what its run had done.
import type { BacktestDifference } from "../../../core/backtest.ts";
import { groupBy } from "../../../core/group-by.ts";
import { isJsonObject } from "../../../core/json.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import { nameCall } from "../ledger/account.ts";
import { targetOf } from "../ledger/recall.ts";
import { contrast } from "../ledger/refusals.ts";
import { digestOf, identityOf } from "../live/identity.ts";
import { isEffect, type KnownTools, type MadeCall, type RunRecord } from "./run-record.ts";

const LOCAL = "local";
const ANYWHERE = "anywhere";
const ALL = "all";

/** Calls of one tool to one address are the items of a batch, whose order is free. Statements and commands are not. */
function batchOf({ name, args, conduct }: MadeCall): string | undefined {
  if (conduct.files || name === "sql" || conduct.kind !== "harmful") return undefined;
  const { method, url } = isJsonObject(args) ? args : {};
  return JSON.stringify([name, method, url]);
}

/** Where a call stands among the effects: how many earlier ones changed its own files, and how many could bear on it. */
interface Standing {
  onFiles: number;
  bearing: number;
}

/** By identity. Two orders of the same calls give the same standings only if no pair that bears on each other is swapped. */
function standingsOf(calls: MadeCall[]): Map<string, Standing> {
  const effects = new Map<string, number>();
  const count = (places: string[]): number => places.reduce((sum, place) => sum + (effects.get(place) ?? 0), 0);
  const standings = new Map<string, Standing>();
  for (const call of calls) {
    const { files = [], host, kind } = call.conduct;
    const places = files.length > 0 ? files : host ? [host] : undefined;
    const unplaced = isEffect(call) ? ALL : kind === "local-read" ? LOCAL : ANYWHERE;
    const batch = [batchOf(call) ?? []].flat();
    const bearing = count(places ? [...places, ANYWHERE] : [unplaced]) - count(batch);
    standings.set(identityOf(call), { onFiles: isEffect(call) ? count(files) : 0, bearing });
    if (!isEffect(call)) continue;
    for (const place of [...(places ?? [ANYWHERE]), ...(host ? [] : [LOCAL]), ...batch, ALL])
      effects.set(place, count([place]) + 1);
  }
  return standings;
}

/** With the same effects, only their order is left. A call that has moved past one may no longer give its recorded result. */
function compareOrder(toolbox: KnownTools, record: RunRecord, made: MadeCall[]): ReturnType<typeof compareCalls> {
  const answered = made.filter((call) => record.answered.has(identityOf(call)));
  const before = standingsOf([...record.answered.values()].filter(({ name }) => name !== "sleep"));
  const after = standingsOf(answered);
  const movedIn = (what: keyof Standing): MadeCall[] =>
    answered.filter((call) => before.get(identityOf(call))?.[what] !== after.get(identityOf(call))?.[what]);
  const reordered = new Set(movedIn("onFiles"));
  const moved = movedIn("bearing").find((call) => !reordered.has(call));
  return {
    differences: [...reordered].map((call) => ({
      kind: "reordered",
      summary: nameCall(toolbox, call),
      before: null,
      after: null,
    })),
    doubt: moved && `the edit moves ${nameCall(toolbox, moved)} past an effect that could change its result`,
  };
}

/** A tool that declares only that it uses the network, and is safe to repeat, may be a read or an effect. */
function doubtOverLeftOut(toolbox: KnownTools, record: RunRecord, asked: Set<string>): string | undefined {
  for (const [identity, call] of record.answered) {
    const mayAct = call.conduct.kind === "opaque-read" && !toolbox.tools.get(call.name)?.tool.conduct;
    if (mayAct && call.state === "done" && !asked.has(identity))
      return `the edit leaves out ${nameCall(toolbox, call)}, whose tool does not say that it only reads`;
  }
  return undefined;
}

/** Unless the walk `isWhole`, an effect that is missing may only not have been reached. */
export function compareCalls(
  toolbox: KnownTools,
  record: RunRecord,
  made: MadeCall[],
  isWhole: boolean,
): { differences: BacktestDifference[]; doubt?: string } {
  const asked = new Set(made.map(identityOf));
  const isNew = (identity: string): boolean => !record.answered.has(identity) && !record.unanswered.has(identity);
  const added = made.filter((call) => isEffect(call) && isNew(identityOf(call)));
  const missing = record.effects.filter((call) => !asked.has(identityOf(call)));
  if (added.length + missing.length === 0 && isWhole) {
    const { differences, doubt } = compareOrder(toolbox, record, made);
    return { differences, doubt: doubt ?? doubtOverLeftOut(toolbox, record, asked) };
  }

  const unpaired = groupBy(missing.toReversed(), targetOf);
  const dropped = new Set(missing);
  const differences = added.map((call): BacktestDifference => {
    const old = unpaired.get(targetOf(call))?.pop();
    if (!old) return { kind: "added", summary: nameCall(toolbox, call), before: null, after: null };
    dropped.delete(old);
    const [before, after] = contrast(JSON.stringify(old.args), JSON.stringify(call.args));
    return { kind: "changed", summary: nameCall(toolbox, old), before, after };
  });
  for (const call of isWhole ? dropped : [])
    differences.push({ kind: "dropped", summary: nameCall(toolbox, call), before: null, after: null });
  return { differences };
}

export function compareEnds(recorded: ScriptEnd | undefined, end: ScriptEnd | undefined): BacktestDifference[] {
  // An error's line is left out, since an edit moves lines.
  const textOf = (of: ScriptEnd | undefined): string => {
    if (!of?.ok) return of ? `${of.error.name}: ${of.error.message}` : "no end";
    return of.next ? `continue_with(${JSON.stringify(of.next.input)})` : JSON.stringify(of.value);
  };
  const gist = (of: ScriptEnd | undefined): string => digestOf(of?.ok ? of : textOf(of));
  if (gist(recorded) === gist(end)) return [];
  const [before, after] = contrast(textOf(recorded), textOf(end));
  const line = end?.ok === false && end.error.line ? ` at line ${end.error.line}` : "";
  const summary = !end
    ? "the edit waits for ever"
    : end.ok
      ? "the edit ends with another value"
      : `the edit fails${line}`;
  return [{ kind: "result", summary, before, after }];
}
