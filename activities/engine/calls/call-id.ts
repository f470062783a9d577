import { sha256 } from "../../../core/host/sha256.ts";
import type { Call } from "../live/identity.ts";

// A call's id is made of counters, which a restored store hands out again. So the id that its tool gets, and may send
// out as an idempotency key, ends in a digest of what the call is. It stays within the 36 characters that some APIs allow.

export function digestOfCall({ key }: Pick<Call, "key">): string {
  return sha256(key).slice(0, 12);
}

export function idForTool(id: string, call: Pick<Call, "key">): string {
  return `${id}-${digestOfCall(call)}`;
}

/** Undefined for a call of format 1. */
export function digestIn(callId: string): string | undefined {
  return callId.split("-")[1];
}
