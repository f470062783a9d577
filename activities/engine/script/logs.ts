// A script's logs go to the session's log as they come. The checkpoint keeps their two ends, for the model.
import type { ScriptRun } from "../../../core/session.ts";
import { awaited, type Language } from "../../../core/settings/scripts.ts";
import { formatCount, headOf, tailOf, wellFormed } from "../../../core/text.ts";
import { KEPT_LOG_CHARACTERS } from "../../../sandbox/logs.ts";
import type { StepDraft } from "../step/draft.ts";

const SHOWN_OF_EACH_END = 5000;

/** Returns how many characters they are. */
export function noteLogs(step: StepDraft, { id, logs }: ScriptRun, lines: string[]): number {
  if (lines.length === 0) return 0;
  const text = wellFormed(lines.join("\n"));
  step.emit({ type: "log", parent: id, text });
  logs.after ??= step.session.lastEvent;
  logs.total = (logs.total ?? 0) + text.length;
  const head = logs.tail ? "" : headOf(`${text}\n`, SHOWN_OF_EACH_END - logs.head.length);
  const rest = logs.tail + `${text}\n`.slice(head.length);
  logs.head += head;
  logs.tail = tailOf(rest, SHOWN_OF_EACH_END);
  logs.omitted += rest.length - logs.tail.length;
  return text.length;
}

/** Keeps a long script's stored logs to their latest part. For the start of a slice. */
export async function dropOldLogs(step: StepDraft, { logs }: ScriptRun): Promise<void> {
  const excess = (logs.total ?? 0) - (logs.dropped ?? 0) - KEPT_LOG_CHARACTERS;
  if (excess <= 0 || logs.after === undefined) return;
  const { statements, freed, after } = await step.store.events.droppingLogs(step.session.id, logs.after, excess);
  step.changes.first.push(...statements);
  if (!logs.dropped && freed > 0) {
    const text = `From here on, only the script's latest ${formatCount(KEPT_LOG_CHARACTERS)} characters of logs are kept.`;
    step.emit({ type: "notice", level: "info", text });
  }
  logs.after = after;
  logs.dropped = (logs.dropped ?? 0) + freed;
}

/** For a script that has ended: keeps what `previous_logs` gives, if the model is not shown all. */
export async function keepCutLogs(step: StepDraft, { logs }: ScriptRun): Promise<void> {
  if (logs.omitted === 0) return;
  const texts: string[] = [];
  for await (const event of step.store.events.read(step.session.id, logs.after ?? step.turn.afterEvent))
    if (event.type === "log") texts.push(event.text);
  for (const event of step.changes.events) if (event.type === "log") texts.push(event.text);
  step.checkpoint.cutLogs = step.put(tailOf(texts.join("\n"), KEPT_LOG_CHARACTERS));
}

export function logsOf({ logs: { head, tail, omitted, total = 0 } }: ScriptRun, language: Language): string {
  if (omitted === 0) return wellFormed(head + tail).trimEnd();
  const [start, end] = [head.length, head.length + Math.min(omitted, 20_000)];
  const whole = awaited(language, "previous_logs()");
  const next = `(${whole})${language === "typescript" ? `.slice(${start}, ${end})` : `[${start}:${end}]`}`;
  const how =
    total > KEPT_LOG_CHARACTERS
      ? `\`${whole}\` gives the last ${KEPT_LOG_CHARACTERS} characters as text. Return the part that you need`
      : `\`${whole}\` gives the whole text. Search it, or return \`${next}\` to read on`;
  return wellFormed(`${head}\n… ${omitted} characters left out. In a script, ${how} …\n${tail}`).trimEnd();
}
