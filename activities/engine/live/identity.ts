import { sha256 } from "../../../core/host/sha256.ts";
import { isJsonObject, type Json } from "../../../core/json.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";

// Calls are matched by what they are, never by their position, which changes with timing and with edits.

export interface Call extends AskedCall {
  /** The same for calls of one tool with equal arguments. */
  key: string;
  /** How many calls with this key the script asked for before this one. */
  occurrence: number;
}

/** JSON in which the order of an object's keys makes no difference. */
function canonical(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join()}}`;
}

export function digestOf(value: unknown): string {
  return sha256(canonical(value as Json), "base64url").slice(0, 22);
}

export function keyOf({ name, args }: Pick<AskedCall, "name" | "args">): string {
  // An event comes only once, so an amend must find it again under whatever timeout.
  return digestOf([name, name === "wait_for_event" && isJsonObject(args) ? args.name : args]);
}

/** No other call of the same script has it, and a walk or an amend that makes this call gives it the same one. */
export function identityOf({ key, occurrence }: Pick<Call, "key" | "occurrence">): string {
  return `${key}#${occurrence}`;
}

/** Counts the calls that a script has asked for, by key. */
export class Occurrences {
  readonly #counts = new Map<string, number>();

  next(call: AskedCall): Call {
    const key = keyOf(call);
    const occurrence = this.of(key);
    this.#counts.set(key, occurrence + 1);
    // Adding fields to a spread copy is many times slower, and this runs for every read.
    return Object.assign({}, call, { key, occurrence });
  }

  of(key: string): number {
    return this.#counts.get(key) ?? 0;
  }
}
