import type { ErrorInfo } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { ScriptRun } from "../../../core/session.ts";
import { clip, plural } from "../../../core/text.ts";
import type { ToolResultBlock } from "../../../core/transcript.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import type { JournalCall } from "../../../sandbox/journal.ts";
import { textOfOutcome, textOfValue } from "../calls/describe.ts";
import type { AnyTool } from "../toolbox/toolbox.ts";
import type { Step } from "../step/step.ts";
import { logsOf } from "./progress.ts";

// What the model is told. Each part is capped, keeping its head and tail.

const VALUE_LENGTH = 20_000;
const ERROR_LENGTH = 8000;
const DIRECT_RESULT_LENGTH = 50_000;

export const CANCELLED: ErrorInfo = { name: "Cancelled", message: "The user cancelled the script." };

export async function reportOnScript(step: Step, run: ScriptRun, end: ScriptEnd): Promise<string> {
  const logs = logsOf(run);
  const parts = end.ok ? describeSuccess(end, logs) : describeFailure(run, end, logs);
  const remarks = run.refused ? [] : await (await step.toolbox()).remarks();
  return [...parts, ...run.notes, clip(remarks.join("\n"), ERROR_LENGTH)].filter(Boolean).join("\n\n");
}

function describeSuccess({ value }: ScriptEnd & { ok: true }, logs: string): string[] {
  if (value === null) return [logs || "The script finished with no output. Return or log what you need to see."];
  const text = clip(textOfValue(value), VALUE_LENGTH);
  const shown = text.trim() ? text : JSON.stringify(text);
  return logs ? [logs, `Returned: ${shown}`] : [shown];
}

function describeFailure(
  { refused, completed }: ScriptRun,
  { error }: ScriptEnd & { ok: false },
  logs: string,
): string[] {
  const message = clip(error.message, ERROR_LENGTH);
  if (refused) return [`Nothing ran. ${error.name}:\n${message}`];
  const opening =
    error === CANCELLED
      ? message
      : `The script failed${error.line ? ` at line ${error.line}` : ""}. ${error.name}: ${message}`;
  const { count, recent } = completed;
  const calls = `${plural(count, "call")} had completed${count > recent.length ? `; the last ${recent.length}` : ""}:\n${recent.map((summary) => `- ${summary}`).join("\n")}`;
  const reuse =
    "Do not repeat them: in the next script, `await previous_results()` gives [{ name, arguments, value }] for each.";
  return [opening, logs && `Logs:\n${logs}`, count > 0 ? `${calls}\n${reuse}` : ""];
}

export function reportOnCall(
  callId: string,
  call: JournalCall | undefined,
  tool: AnyTool | undefined,
): ToolResultBlock {
  const outcome = call?.outcome;
  let text = outcome
    ? textOfOutcome(outcome)
    : `Cancelled by the user${call?.name === "subagent" ? ". It may have done part of its task" : " before it started"}.`;
  if (call && outcome?.ok && tool?.display) text = tool.display(outcome.value, call.args as JsonObject);
  const content = [{ type: "text" as const, text: text.trim() ? clip(text, DIRECT_RESULT_LENGTH) : "(empty)" }];
  return { type: "tool_result", callId, content, isError: !outcome?.ok };
}
