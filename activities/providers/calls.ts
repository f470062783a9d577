import { randomBytes } from "node:crypto";
import { messageOf } from "../../core/errors.ts";
import { hashOf } from "../../core/host/store/records.ts";
import { isJsonObject, parseJson } from "../../core/json.ts";
import type { ToolCallBlock } from "../../core/transcript.ts";

export const CUT_SHORT: string =
  "The reply reached its length limit in the middle of this call, so the call did not run. " +
  "Make it again, in smaller pieces if it was long.";

/** A call from its arguments as JSON text. `cut` says that the reply was truncated while this call was being written. */
export function readCall(id: string | undefined, name: string, json: string, cut: boolean): ToolCallBlock {
  const call = { type: "tool_call", id: id || `call_${randomBytes(12).toString("hex")}`, name } as const;
  const unreadable = (problem: string): ToolCallBlock => ({
    ...call,
    input: json,
    malformed: cut ? CUT_SHORT : `The arguments ${problem}, so the call did not run. Send one JSON object.`,
  });
  if (!json.trim() && !cut) return { ...call, input: {} };
  try {
    const input = parseJson(json);
    return isJsonObject(input) ? { ...call, input } : unreadable("are not an object");
  } catch (error) {
    return unreadable(`are not valid JSON (${messageOf(error)})`);
  }
}

export function digest(text: string): string {
  return hashOf(text).slice(0, 12);
}

/** The name itself where every provider takes it, and otherwise a stable stand-in. */
export function wireName(name: string): string {
  return /^[\w-]{1,64}$/.test(name) ? name : `${name.replace(/[^\w-]/g, "_").slice(0, 51)}_${digest(name)}`;
}

/** An id that every provider takes, unlike those before it: some servers number the calls of each reply from zero. */
export function wireId(id: string, used: Set<string>): string {
  const legal = /^[\w-]{1,40}$/.test(id) && !used.has(id) ? id : `call_${digest(id)}_${used.size}`;
  used.add(legal);
  return legal;
}
