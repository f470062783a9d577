import { randomUUID } from "node:crypto";
import { timed } from "../../../core/events.ts";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { waitFor } from "../../../core/host/store/changes.ts";
import type { AnsweredRequest } from "../../../core/host/store/requests.ts";
import type { Json } from "../../../core/json.ts";
import type { Request, Session } from "../../../core/session.ts";
import type { Question } from "../../../core/tools.ts";
import type { Services } from "../step/services.ts";
import type { CallContext, SessionContext } from "../tool.ts";
import { Superseded } from "./attempt.ts";
import { abridge } from "./describe.ts";
import { saveMedia } from "./media.ts";

interface ClaimedCall {
  services: Services;
  session: Session;
  /** As the attempt's own claim left it. */
  entry: CallEntry;
  recovering: boolean;
  signal: AbortSignal;
}

export function claimedContext(context: SessionContext, call: ClaimedCall): CallContext {
  const { services, session, entry, recovering, signal } = call;
  const { store } = services;
  const claim = {
    note: entry.note,
    async update(note: Json): Promise<void> {
      if (!(await store.calls.keepNote(entry, note)))
        throw new Superseded(`Another attempt has taken over ${entry.id}.`);
      claim.note = note;
    },
  };
  return {
    ...context,
    callId: entry.callId ?? entry.id,
    recovering,
    signal,
    claim,
    saveMedia: (bytes, mediaType) => saveMedia(store, session.id, bytes, mediaType),
    ask: (question) => askUser(context, call, question),
    async showOutput(text): Promise<void> {
      await store.events
        .append(session.id, [timed({ type: "output", id: entry.id, parent: entry.parent, text })])
        .catch((error: unknown) => context.log.warn({ err: error }, "A command's live output was lost"));
    },
  };
}

async function askUser(
  context: SessionContext,
  { services: { store, hooks }, session, entry, signal }: ClaimedCall,
  question: Question,
): Promise<Json | undefined> {
  const id = `${entry.id}.${randomUUID().slice(0, 6)}`;
  const about = { id, sessionId: session.id, callId: entry.id, tool: entry.name, arguments: abridge(entry.args) };
  const request: Request = { ...question, ...about, kind: "question" };
  if (!(await store.requests.add(session, request))) return undefined;
  for (const { questionAsked } of hooks) questionAsked?.(session, request, context);
  try {
    const findAnswer = async (): Promise<AnsweredRequest | undefined> =>
      (await store.requests.answered(session.id)).find((answered) => answered.request.id === id);
    const { outcome } = (await waitFor(store, session.id, findAnswer, signal)).answer;
    return outcome.ok ? outcome.value : undefined;
  } finally {
    await store.requests.withdraw(entry.id, id);
  }
}
