// What a walk can tell the ledger before a script acts.
import { resolve } from "node:path";
import { isJsonObject } from "../../../core/json.ts";
import { harmsTwice } from "../conduct.ts";
import { type Recall, targetOf } from "../ledger/recall.ts";
import type { AmendForecast, Repeat } from "../ledger/refusals.ts";
import type { LiveScript } from "../live/live-script.ts";
import { type Walk, walk } from "./walk.ts";
import type { NotedCall, WalkScope } from "./walker.ts";

/** For a script with no first line: the first call that would repeat work, whatever the unknown results turn out to be. */
export async function forecastRepeat(scope: WalkScope, recall: Recall): Promise<Repeat | undefined> {
  const repeatIn = (calls: NotedCall[]): Repeat | undefined => {
    for (const call of calls) {
      const entry = call.verdict === "deny" ? undefined : recall.repeated(call, call.conduct);
      if (entry) return { call, entry };
    }
    return undefined;
  };
  const isEnough = (_: LiveScript, noted: NotedCall[]): boolean => repeatIn(noted.slice(-1)) !== undefined;
  const { copies } = await walk({ ...scope, readsRemotely: false, isEnough });
  const [first, second] = copies.map(({ noted }) => repeatIn(noted));
  return second && first;
}

/** A reused call that could have taken a file's new content along, as an upload does, and the change before it. */
function findSkipped(calls: NotedCall[], workspace: string): AmendForecast["skipped"] {
  const changes = new Map<string, NotedCall>();
  let last: NotedCall | undefined;
  for (const call of calls) {
    const { conduct, entry, args, verdict } = call;
    if (!entry && conduct.alters && verdict !== "deny")
      for (const file of conduct.files ?? []) changes.set(file, (last = call));
    if (!entry || !last || entry.state === "refused" || conduct.files || !harmsTwice(conduct)) continue;
    const texts = Object.values(isJsonObject(args) ? args : {}).filter((value) => typeof value === "string");
    const change = texts.map((text) => changes.get(resolve(workspace, text))).find(Boolean);
    // A command can read any file without naming it.
    if (change ?? conduct.kind === "command") return { call, change: change ?? last };
  }
  return undefined;
}

export async function forecastAmend(
  scope: WalkScope,
  recall: Recall,
  { stopsEarly }: { stopsEarly: boolean },
): Promise<Omit<AmendForecast, "calls"> & Pick<Walk, "calls">> {
  // Each call can settle at most one entry, so there is no need to count again before that many more were made.
  const nextCount = new Map<LiveScript, number>();
  const hasAskedForAll = (live: LiveScript, noted: NotedCall[]): boolean => {
    if (noted.length < (nextCount.get(live) ?? 0)) return false;
    const left = recall.unasked(live).length;
    nextCount.set(live, noted.length + left);
    return left === 0;
  };
  const { calls, copies, incomplete } = await walk({
    ...scope,
    readsRemotely: true,
    ...(stopsEarly && { isEnough: hasAskedForAll }),
  });
  const targets = new Set(calls.filter(({ entry }) => !entry).map(targetOf));
  const unasked = recall.unasked(copies[0]?.live, targets);
  const lostFile = calls.map(({ entry }) => entry && recall.lostFileOf(entry)).find(Boolean);
  return { calls, unasked, incomplete, lostFile, skipped: findSkipped(calls, scope.toolbox.context.workspace) };
}
