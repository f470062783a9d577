import { randomUUID } from "node:crypto";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { waitFor } from "../../../core/host/store/changes.ts";
import type { Store } from "../../../core/host/store/index.ts";
import type { AnsweredRequest } from "../../../core/host/store/requests.ts";
import type { Json } from "../../../core/json.ts";
import type { Request, Session } from "../../../core/session.ts";
import type { Question } from "../../../core/tools.ts";
import type { CallContext, SessionContext } from "../tool.ts";
import { reportQuestion } from "../../reports/webhook.ts";
import { Superseded } from "./attempt.ts";
import { abridge } from "./describe.ts";
import { saveMedia } from "./media.ts";

interface ClaimedCall {
  store: Store;
  session: Session;
  /** As the attempt's own claim left it. */
  entry: CallEntry;
  recovering: boolean;
  signal: AbortSignal;
}

export function claimedContext(context: SessionContext, call: ClaimedCall): CallContext {
  const { store, session, entry, recovering, signal } = call;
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
    callId: entry.id,
    recovering,
    signal,
    claim,
    saveMedia: (bytes, mediaType) => saveMedia(store, session.id, bytes, mediaType),
    ask: (question) => askUser(context, call, question),
  };
}

async function askUser(
  { settings, log }: SessionContext,
  { store, session, entry, signal }: ClaimedCall,
  question: Question,
): Promise<Json | undefined> {
  const id = `${entry.id}.${randomUUID().slice(0, 6)}`;
  const about = { id, sessionId: session.id, callId: entry.id, tool: entry.name, arguments: abridge(entry.args) };
  const request: Request = { ...question, ...about, kind: "question" };
  if (!(await store.requests.add(session, request))) return undefined;
  // Not awaited: the question can be answered while Temporal is down.
  if (settings.webhook)
    reportQuestion(store, session, request).catch((error: unknown) =>
      log.warn({ err: error }, "The webhook was not told of a question"),
    );
  try {
    const findAnswer = async (): Promise<AnsweredRequest | undefined> =>
      (await store.requests.answered(session.id)).find((answered) => answered.request.id === id);
    const { outcome } = (await waitFor(store, session.id, findAnswer, signal)).answer;
    return outcome.ok ? outcome.value : undefined;
  } finally {
    await store.requests.withdraw(entry.id, id);
  }
}
