import type { ToolCall, ToolResult } from "../../../core/events.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { oneLine, shorten } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { AnyTool } from "../toolbox/toolbox.ts";

const ARGUMENTS_LENGTH = 2000;
const RESULT_PREVIEW_LENGTH = 300;

/** A call as events and the Web UI name it. */
export interface CallLabel {
  id: string;
  parent?: string;
  name: string;
  summary: string;
}

/** `shell: npm test` */
export function summaryOf(name: string, tool: AnyTool | undefined, args: Json): string {
  let subject: string;
  try {
    subject = tool?.summarize?.(args as JsonObject) ?? JSON.stringify(abridge(args));
  } catch {
    // A refused call's arguments need not fit the tool.
    subject = JSON.stringify(abridge(args));
  }
  return oneLine(subject === "{}" || !subject ? name : `${name}: ${subject}`, 100);
}

/** Arguments in about 2 KB. Small ones stay exact. */
export function abridge(args: Json): Json {
  const text = JSON.stringify(args);
  if (text.length <= ARGUMENTS_LENGTH) return args;
  if (!isJsonObject(args)) return shorten(text, ARGUMENTS_LENGTH);
  const entries = Object.entries(args).slice(0, 20);
  const share = Math.floor(ARGUMENTS_LENGTH / entries.length);
  const short = (value: Json): Json => {
    const whole = textOfValue(value);
    return whole.length <= share ? value : shorten(whole, share);
  };
  return Object.fromEntries(entries.map(([key, value]) => [shorten(key, 100), short(value)]));
}

export function textOfValue(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function textOfOutcome(outcome: Outcome): string {
  return outcome.ok ? textOfValue(outcome.value) : `${outcome.error.name}: ${outcome.error.message}`;
}

export function callEvent({ id, parent, name, summary }: CallLabel, args: Json): ToolCall {
  return { type: "tool_call", id, parent, name, summary, arguments: abridge(args) };
}

export function resultEvent(
  { id, parent, name, summary }: CallLabel,
  outcome: Outcome,
  since: number,
  attempts = 1,
): ToolResult {
  const text = textOfOutcome(outcome);
  const error = outcome.ok
    ? undefined
    : { ...outcome.error, message: shorten(outcome.error.message, ARGUMENTS_LENGTH) };
  const preview = shorten(text, RESULT_PREVIEW_LENGTH);
  const measures = { bytes: Buffer.byteLength(text), durationMs: Math.max(0, Date.now() - since), attempts };
  return { type: "tool_result", id, parent, name, summary, ok: outcome.ok, error, preview, ...measures };
}
