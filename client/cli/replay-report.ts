// A replay as text for a person, or as one value.
import { clip, formatCount, oneLine } from "../../core/text.ts";
import type { ReplayEntry } from "../index.ts";
import { describeCall } from "../../core/format.ts";

type Entry<Type> = Omit<Extract<ReplayEntry, { type: Type }>, "type">;
type Conclusion = Entry<"end">;
type JournalCall = Entry<"call">;
type ScriptEnd = NonNullable<Conclusion["end"]>;
type Difference = NonNullable<Conclusion["difference"]>;

function describeEnd(end: ScriptEnd): string {
  if (end.ok) return `returned ${clip(JSON.stringify(end.value), 4000)}`;
  const { name, message, line } = end.error;
  return `failed with ${name}: ${clip(message, 4000)}${line ? ` (line ${line})` : ""}`;
}

function describeOutcome({ outcome }: JournalCall): string {
  if (!outcome) return "no result";
  return oneLine(outcome.ok ? JSON.stringify(outcome.value) : `${outcome.error.name}: ${outcome.error.message}`, 200);
}

/** Long arguments are shown from just before where they part. */
function describeDifference({ recorded, made }: Difference): string[] {
  const lines = [
    `Call ${((recorded ?? made)?.id ?? 0) + 1} differs.`,
    `  recorded: ${describeCall(recorded ?? undefined)}`,
    `  made:     ${describeCall(made ?? undefined)}`,
  ];
  if (!recorded || recorded.name !== made?.name) return lines;
  const [was, is] = [JSON.stringify(recorded.args), JSON.stringify(made.args)];
  let same = 0;
  while (same < was.length && was[same] === is[same]) same++;
  if (same < 180) return lines;
  const part = (text: string): string => `…${oneLine(text.slice(same - 30), 150)}`;
  return [...lines, `  from character ${formatCount(same)}:`, `  recorded: ${part(was)}`, `  made:     ${part(is)}`];
}

function describeConclusion({ verdict, end, recordedEnd, difference }: Conclusion): string[] {
  const ending = end ? [`The script ${describeEnd(end)}`] : [];
  const recorded = recordedEnd ? [`The recorded run ${describeEnd(recordedEnd)}`] : [];
  if (difference) return [...(difference.made ? [] : ending), ...describeDifference(difference)];
  if (verdict === "same") return [...ending, "Every call and the end match the recording."];
  if (verdict === "skipped")
    return [...ending, "It ran in CPython, whose own reads and writes are not journaled, so it cannot be replayed."];
  if (verdict === "refused") return [...ending, "It did not pass its check, so nothing of it ran."];
  if (verdict === "changed") return [...ending, ...recorded, "Every call matches the recording, and the end differs."];
  return [...ending, ...recorded, "Every call matches, and the recording stops here."];
}

export function describeEntry(entry: ReplayEntry): string {
  switch (entry.type) {
    case "script":
      return `Script ${entry.number} of ${entry.sessionId}${entry.edited ? ", edited" : ""}: ${entry.summary}`;
    case "call":
      return `  ${entry.id + 1}. ${describeCall(entry)} → ${describeOutcome(entry)}`;
    case "log":
      return clip(entry.text, 4000).replace(/^/gm, "  │ ");
    case "end":
      return describeConclusion(entry).join("\n");
  }
}

interface ReplayReport {
  ok: boolean;
  scripts: ({
    number: number;
    sessionId: string;
    summary: string;
    calls: JournalCall[];
    logs: string[];
  } & Conclusion)[];
}

/** A whole replay as one value. */
export async function collectReplay(entries: AsyncIterable<ReplayEntry>): Promise<ReplayReport> {
  const scripts: ReplayReport["scripts"] = [];
  let current: Omit<ReplayReport["scripts"][number], keyof Conclusion> | undefined;
  for await (const entry of entries) {
    if (entry.type === "script") {
      const { number, sessionId, summary } = entry;
      current = { number, sessionId, summary, calls: [], logs: [] };
    } else if (entry.type === "log") current?.logs.push(entry.text);
    else if (entry.type === "call") {
      const { type, ...call } = entry;
      current?.calls.push(call);
    } else if (current) {
      const { type, ...conclusion } = entry;
      scripts.push({ ...current, ...conclusion });
    }
  }
  return { ok: scripts.every(({ ok }) => ok), scripts };
}
