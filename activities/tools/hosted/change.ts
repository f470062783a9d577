// Makes a file change in a hosted workspace exactly once. The change is recorded in the call's claim with a key, and the
// guest acts on each key only once. So a retry sends the same change again, and a cancel spends the key on nothing.
import { describeError, UnavailableError } from "../../../core/errors.ts";
import type { HostedGuest } from "../../../core/host/sandboxes/contract.ts";
import { applyChange, type Change, type ChangeResult, stagedPiece } from "../../../core/host/sandboxes/guest/files.ts";
import type { Json } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { OutcomeUnknown, ToolError, TransientError } from "../../engine/tool.ts";
import { fileError } from "../files/errors.ts";
import { type Attempt, CANCELLED, uniqueName, unwrap, writeNote } from "../files/once.ts";

export type PlannedChange = { change: Change; content?: Buffer; value: Json };

type Note = { key?: string; change?: Change; value?: Json; outcome?: Outcome };

const CODES = { EACCES: /permission denied/i, ENOSPC: /no space|quota/i, EROFS: /read-only/i, ENOTEMPTY: /not empty/i };

/** Throws unless the change was made. */
export function requireDone(result: ChangeResult, name: string): void {
  if (result.state === "done") return;
  if (result.state === "revoked") throw new ToolError(CANCELLED.message);
  if (result.state !== "failed")
    throw new OutcomeUnknown(`The sandbox was interrupted while it changed ${name}. Check whether that took effect.`);
  const code = Object.entries(CODES).find(([, sign]) => sign.test(result.said))?.[0];
  throw code ? fileError(code, name) : fileError("EIO", name, oneLine(result.said, 300));
}

export async function changeOnce(
  call: Attempt,
  guest: HostedGuest,
  name: string,
  plan: () => Promise<PlannedChange>,
): Promise<Json> {
  for (let note = (call.claim.note ?? {}) as Note; ; note = {}) {
    call.signal.throwIfAborted();
    if (!note.key && !note.outcome) await writeNote(call, (note = await prepare(guest, plan)));
    if (note.outcome) return unwrap(note.outcome);
    const result = await applyChange(guest, note.key as string, note.change as Change);
    if (result.state === "conflict") continue;
    requireDone(result, name);
    return note.value ?? null;
  }
}

/** A failure goes into the claim too, so that an attempt which another has overtaken reports none. */
async function prepare(guest: HostedGuest, plan: () => Promise<PlannedChange>): Promise<Note> {
  try {
    const { change, content, value } = await plan();
    const key = uniqueName();
    if (content) await guest.upload([{ path: stagedPiece(key), bytes: content }]);
    return { key, change, value };
  } catch (error) {
    if (error instanceof UnavailableError || error instanceof TransientError) throw error;
    return { outcome: { ok: false, error: describeError(error) } };
  }
}

export async function interruptChange(call: Attempt, guest: HostedGuest): Promise<{ value: Json } | undefined> {
  const { key, value = null } = (call.claim.note ?? {}) as Note;
  const result = key === undefined ? undefined : await applyChange(guest, key, { kind: "revoke" });
  if (result?.state === "done") return { value };
  if (result?.state === "unknown") requireDone(result, "a file");
  await writeNote(call, { outcome: { ok: false, error: CANCELLED } });
  return undefined;
}
