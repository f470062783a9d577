import type { Json } from "../../core/json.ts";
import { rootOf, type Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";

export interface EmitOptions {
  /** Of the events with one name and one key, only the first counts. Give the sender's own id for the delivery. */
  key?: string;
}

export interface EmitResult {
  sessionId: string;
  name: string;
  /** Its key had come before, so it was not stored again. */
  duplicate: boolean;
}

export async function emit(
  backend: Backend,
  session: Session,
  name: string,
  value: Json | undefined,
  { key }: EmitOptions,
): Promise<EmitResult> {
  const { store } = backend;
  const rootId = rootOf(session);
  const isNew = await store.emitted.add(rootId, { name, value, key });
  // Also after a duplicate, since its first sender may have died before this point. A session that does not run now
  // reads the store when it next does.
  for (const running of await store.sessions.runningIn(rootId)) await backend.signal(running, "wake");
  return { sessionId: session.id, name, duplicate: !isNew };
}
