// Says in a few lines what many calls did.
import { groupBy } from "../../../core/group-by.ts";
import { isJsonObject, type Json } from "../../../core/json.ts";
import type { Account, UncertainCall } from "../../../core/ledger.ts";
import { formatCount, oneLine } from "../../../core/text.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import { summaryOf, textOfValue } from "../calls/describe.ts";
import { isRead } from "../conduct.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { RecordedCall } from "./recorded.ts";

const MAX_GROUPS = 8;
const MAX_UNCERTAIN = 20;
const [FIRST_ITEMS, LAST_ITEMS] = [5, 3];
const MAX_FIELDS = 2;
const MAX_DEPTH = 4;
const RANDOM_ID = /^[\da-f]{8}-[\da-f]{4}-/;

type Named = Pick<AskedCall, "name" | "args">;

/** A request's body is often JSON in a string. */
function opened(value: Json): Json {
  if (typeof value !== "string" || !/^[{[]/.test(value) || value.length > 100_000) return value;
  try {
    return JSON.parse(value) as Json;
  } catch {
    return value;
  }
}

/** The values in a call's arguments, by their paths. */
function fieldsOf(args: Json, path = "", fields = new Map<string, string>()): Map<string, string> {
  const value = opened(args);
  if (!isJsonObject(value) || path.split(".").length > MAX_DEPTH) return fields.set(path, textOfValue(value));
  for (const [name, inner] of Object.entries(value)) fieldsOf(inner, `${path}.${name}`, fields);
  return fields;
}

/** Tells calls with one summary apart by the few arguments that differ most and read best. */
function distinguish(calls: Named[]): string[] {
  const all = calls.map(({ args }) => fieldsOf(args));
  const ranked = [...new Set(all.flatMap((fields) => [...fields.keys()]))]
    .map((path) => {
      const values = all.map((fields) => fields.get(path) ?? "");
      const length = Math.max(...values.map((value) => (RANDOM_ID.test(value) ? Infinity : value.length)));
      return { path, distinct: new Set(values).size, length };
    })
    .filter(({ distinct }) => distinct > 1 || calls.length === 1)
    .sort((a, b) => b.distinct - a.distinct || a.length - b.length);
  const chosen = ranked.filter(({ length }, index) => index === 0 || (index < MAX_FIELDS && length <= 30));
  return all.map((fields) =>
    chosen.map(({ path }) => `${path.split(".").at(-1)}=${oneLine(fields.get(path) ?? "", 60)}`).join(" "),
  );
}

/** One call, with all that tells it from its like. */
export function nameCall(toolbox: Pick<Toolbox, "tools">, { name, args }: Named): string {
  const summary = summaryOf(name, toolbox.tools.get(name)?.tool, args);
  const rest = [...fieldsOf(args)].filter(([, value]) => !summary.includes(oneLine(value, 40)));
  const details = rest.slice(0, 4).map(([path, value]) => `${path.split(".").at(-1)}=${oneLine(value, 40)}`);
  return details.length === 0 || summary.startsWith(`${name}: {`) ? summary : `${summary} (${details.join(" ")})`;
}

/** `web_fetch × 139, POST https://…: order=1; order=2; … 131 more …; order=139` */
function describeGroup(toolbox: Toolbox, calls: Named[]): string {
  const { name } = calls[0]!;
  if (calls.length === 1) return nameCall(toolbox, calls[0]!);
  const left = calls.length - FIRST_ITEMS - LAST_ITEMS;
  const shown = left > 1 ? [...calls.slice(0, FIRST_ITEMS), ...calls.slice(-LAST_ITEMS)] : calls;
  const { tool } = toolbox.tools.get(name) ?? {};
  const subjects = shown.map(({ args }) => (tool?.summarize ? summaryOf(name, tool, args).slice(name.length + 2) : ""));
  const distinct = new Set(subjects).size;
  const details = distinct === shown.length ? [] : distinguish(shown);
  const items = subjects.map((subject, index) => [distinct > 1 && subject, details[index]].filter(Boolean).join(" "));
  const opening = `${name} × ${formatCount(calls.length)}${distinct === 1 && subjects[0] ? `, ${subjects[0]}` : ""}`;
  if (!items.some(Boolean)) return opening;
  if (left > 1) items.splice(FIRST_ITEMS, 0, `… ${formatCount(left)} more …`);
  return `${opening}: ${items.join("; ")}`;
}

/** One line for each tool, and for each cause of failure. */
export function describeCalls(toolbox: Toolbox, calls: (Named & { cause?: string })[]): string[] {
  const groups = groupBy(calls, ({ name, cause }) => `${name} ${cause}`);
  const lines = [...groups.values()]
    .slice(0, MAX_GROUPS)
    .map((group) => describeGroup(toolbox, group) + (group[0]!.cause ? ` [${group[0]!.cause}]` : ""));
  const rest = [...groups.values()].slice(MAX_GROUPS).flat().length;
  return rest > 0 ? [...lines, `and ${formatCount(rest)} other calls`] : lines;
}

export function listUncertain(toolbox: Toolbox, calls: RecordedCall[]): UncertainCall[] {
  return calls.map((call) => ({
    id: call.callId,
    tool: call.name,
    summary: nameCall(toolbox, call),
    cause: call.cause ?? "",
  }));
}

/** `effects` are those that stand, from this script and the ones that it amends. `own` are all of this script's calls. */
export function accountOf(toolbox: Toolbox, effects: RecordedCall[], own: RecordedCall[]): Account {
  const uncertain = effects.filter(({ state }) => state === "uncertain");
  const failed = own.filter(({ state, conduct }) => state === "failed" && !isRead(conduct));
  return {
    done: describeCalls(
      toolbox,
      effects.filter(({ state }) => state === "done").map(({ name, args }) => ({ name, args })),
    ),
    failed: describeCalls(
      toolbox,
      failed.filter(({ conduct }) => conduct.kind !== "wait"),
    ),
    uncertain: listUncertain(toolbox, uncertain.slice(0, MAX_UNCERTAIN)),
    uncertainCount: uncertain.length,
  };
}

/** A model sees to what its scripts did and failed to do. Only a person can settle an uncertain call, so its turn tells of those. */
export function addUncertain(earlier: Account | undefined, { uncertain, uncertainCount }: Account): Account {
  const listed = earlier?.uncertain ?? [];
  const added = uncertain.filter((call) => !listed.some(({ id }) => id === call.id));
  return {
    done: [],
    failed: [],
    uncertain: [...listed, ...added].slice(0, MAX_UNCERTAIN),
    uncertainCount: Math.max((earlier?.uncertainCount ?? 0) + added.length, uncertainCount),
  };
}
