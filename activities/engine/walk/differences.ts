// Sets what an edit did in a backtest against what its run had done.
import type { BacktestDifference } from "../../../core/backtest.ts";
import { groupBy } from "../../../core/group-by.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import { nameCall } from "../ledger/account.ts";
import { targetOf } from "../ledger/recall.ts";
import { contrast } from "../ledger/refusals.ts";
import { digestOf, identityOf } from "../live/identity.ts";
import { isEffect, type KnownTools, type MadeCall, type RunRecord } from "./run-record.ts";

const LOCAL = "local";
const ANYWHERE = "anywhere";

/** For each call, by identity: how many earlier effects could have changed what it reads, or the file that it changes. */
function countEffectsBefore(calls: Iterable<MadeCall>): Map<string, number> {
  const byPlace = new Map<string, number>();
  const counts = new Map<string, number>();
  for (const call of calls) {
    const { files, host, kind } = call.conduct;
    const places = files?.length ? files : host ? [host] : undefined;
    const seen = isEffect(call)
      ? (files ?? [])
      : places
        ? [...places, ANYWHERE]
        : [kind === "local-read" ? LOCAL : ANYWHERE];
    counts.set(
      identityOf(call),
      seen.reduce((sum, place) => sum + (byPlace.get(place) ?? 0), 0),
    );
    if (!isEffect(call)) continue;
    for (const place of [...(places ?? [ANYWHERE]), ...(host ? [] : [LOCAL])])
      byPlace.set(place, (byPlace.get(place) ?? 0) + 1);
  }
  return counts;
}

/** With the same effects, only their order is left. A read that has moved past one may no longer give its recorded result. */
function compareOrder(toolbox: KnownTools, record: RunRecord, made: MadeCall[]): ReturnType<typeof compareCalls> {
  const recorded = [...record.answered.values()].filter(({ name }) => name !== "sleep");
  const answered = made.filter((call) => record.answered.has(identityOf(call)));
  const [before, after] = [countEffectsBefore(recorded), countEffectsBefore(answered)];
  const moved = answered.filter((call) => before.get(identityOf(call)) !== after.get(identityOf(call)));
  const read = moved.find((call) => !isEffect(call));
  return {
    differences: moved
      .filter(isEffect)
      .map((call) => ({ kind: "reordered", summary: nameCall(toolbox, call), before: null, after: null })),
    doubt: read && `the edit moves ${nameCall(toolbox, read)} past an effect that could change its result`,
  };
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
  if (added.length + missing.length === 0 && isWhole) return compareOrder(toolbox, record, made);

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
