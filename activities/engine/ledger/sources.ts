// An amend replays a local read only while its source is as the earlier script left it.
import { existsSync, statSync } from "node:fs";
import type { Outcome } from "../../../core/tools.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import { type Conduct, isRead } from "../conduct.ts";
import { digestOf } from "../live/identity.ts";
import { readsBeforeEffects, type RecordedCall } from "./recorded.ts";

/** Makes a local read with no record of it. Undefined if it is refused. */
export type Peek = (call: AskedCall) => Promise<Outcome | undefined>;

function versionOf(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() ? `${stats.size} ${stats.mtimeMs}` : "";
  } catch {
    return "";
  }
}

/** Changes when the source of a read does. A command cannot be run just to look, so the files that it names stand in. */
export async function sourceOf(call: AskedCall, conduct: Conduct, peek: Peek): Promise<string> {
  return digestOf(conduct.kind === "local-read" ? await peek(call) : conduct.files?.map(versionOf));
}

/** The files that still hold what these effects added to them. */
export function filesAddedTo(effects: RecordedCall[]): string[] {
  const files = effects.flatMap(({ conduct }) => (conduct.kind === "harmful" ? (conduct.files ?? []) : []));
  return [...new Set(files)].filter((file) => existsSync(file));
}

/**
 * For a script that has just ended. A local read that the script cannot have changed is left out: an amend simply makes
 * it again, and gets the same unless someone else has changed it.
 */
export async function sourcesAfter(script: RecordedCall[], peek: Peek): Promise<Record<string, string>> {
  const effects = script.filter(
    ({ conduct, state }) => !isRead(conduct) && conduct.kind !== "wait" && !conduct.host && state !== "unmade",
  );
  const changed = new Set(effects.flatMap(({ conduct }) => conduct.files ?? []));
  const isKnown = effects.every(({ conduct }) => conduct.files && conduct.alters !== "whole");
  const mayHaveChanged = ({ files }: Conduct): boolean =>
    files && isKnown ? files.some((file) => changed.has(file)) : effects.length > 0;

  const sources: Record<string, string> = {};
  for (const read of readsBeforeEffects(script)) {
    const { conduct, key } = read;
    if (conduct.kind === "local-read" ? mayHaveChanged(conduct) : conduct.files)
      sources[key] ??= await sourceOf(read, conduct, peek);
  }
  return sources;
}
