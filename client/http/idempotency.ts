import { hashOf } from "../../core/host/store/records.ts";
import type { ServerContext } from "./context.ts";
import { HttpError } from "./errors.ts";

export interface Keyed {
  /** The id under which the request is stored as its session's input. */
  idempotencyKey?: string;
  /** The new session's id. */
  id?: string;
  isRepeat?: boolean;
}

/** The key names the input, and a new session too, so a repeat finds both without the server remembering anything. */
export async function applyKey(
  { perdure, workspace }: ServerContext,
  key: string | undefined,
  sessionId: string | undefined,
  work: unknown,
): Promise<Keyed> {
  if (key === undefined) return {};
  const digest = hashOf(`${workspace}\n${key}`);
  const id = digest.slice(0, 20);
  const idempotencyKey = `${digest}:${hashOf(JSON.stringify(work))}`;
  const earlier = await perdure.backend.store.inputs.idsFrom(sessionId ?? id, digest);
  const isRepeat = earlier.includes(idempotencyKey);
  if (earlier.length > 0 && !isRepeat)
    throw new HttpError(422, "That Idempotency-Key was used for another prompt or script. Send a new key.");
  return { idempotencyKey, isRepeat, ...(sessionId === undefined && { id }) };
}
