import { describeError } from "../../../core/errors.ts";
import type { TimedEvent, ToolCall, ToolResult } from "../../../core/events.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { formatCount, oneLine, shorten } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import type { AnyTool } from "../toolbox/toolbox.ts";

const ARGUMENTS_LENGTH = 2000;
const MAX_PARTS = { items: 10, fields: 20 };
const LEAST_SHARE = 30;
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

/** A value in about `room` characters. A small one stays exact. Each part of a large one keeps its type, and shows its cut. */
export function abridge(value: Json, room = ARGUMENTS_LENGTH): Json {
  if (typeof value === "string") return value.length <= room ? value : shorten(value, room);
  if (typeof value !== "object" || value === null || JSON.stringify(value).length <= room) return value;
  const count = Math.max(
    1,
    Math.min(MAX_PARTS[Array.isArray(value) ? "items" : "fields"], Math.floor(room / LEAST_SHARE)),
  );
  const parts = Array.isArray(value) ? value.slice(0, count) : Object.values(value).slice(0, count);
  const sizes = parts.map((part) => JSON.stringify(part ?? null).length);
  // Small parts leave their room to the large ones.
  const small = sizes.filter((size) => size <= room / parts.length);
  const share = (room - small.reduce((sum, size) => sum + size, 0)) / Math.max(1, parts.length - small.length);
  // Deep nesting uses up the room too, so that this ends.
  const kept = room < LEAST_SHARE / 2 ? [] : parts.map((part) => abridge(part, Math.floor(share) - 2));
  const left = (Array.isArray(value) ? value : Object.keys(value)).length - kept.length;
  const more = `${formatCount(left)} more`;
  if (Array.isArray(value)) return left > 0 ? [...kept, `… ${more}`] : kept;
  const names = Object.keys(value);
  return {
    ...Object.fromEntries(kept.map((part, index) => [shorten(names[index]!, 100), part])),
    ...(left > 0 && { "…": more }),
  };
}

export function textOfValue(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function textOfOutcome(outcome: Outcome): string {
  return outcome.ok ? textOfValue(outcome.value) : `${outcome.error.name}: ${outcome.error.message}`;
}

/** The log tells nothing of a call that only carries others. */
export function eventsOf(call: { name: string }, event: TimedEvent): TimedEvent[] {
  return isCarrier(call) ? [] : [event];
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
    : { ...describeError(outcome.error), message: shorten(outcome.error.message, ARGUMENTS_LENGTH) };
  const preview = shorten(text, RESULT_PREVIEW_LENGTH);
  const code = outcome.ok && isJsonObject(outcome.value) ? outcome.value.exit_code : undefined;
  const exitCode = typeof code === "number" ? code : undefined;
  const measures = { bytes: Buffer.byteLength(text), durationMs: Math.max(0, Date.now() - since), attempts };
  return { type: "tool_result", id, parent, name, summary, ok: outcome.ok, error, preview, exitCode, ...measures };
}
