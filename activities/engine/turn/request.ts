import { LRUCache } from "lru-cache";
import { costOf } from "../../../core/host/models/pricing.ts";
import type { Hash } from "../../../core/json.ts";
import type { ProviderMetadata, Retry } from "../../../core/events.ts";
import type { Message } from "../../../core/transcript.ts";
import { addUsage, type Usage } from "../../../core/usage.ts";
import { type ModelReply, type ModelRequest, type Provider, ProviderError } from "../provider.ts";
import { INJECTED_FAULT, injectsFault, retryDelay, tryAgain } from "../retries.ts";
import type { Step } from "../step/step.ts";
import { LiveEvents } from "./stream.ts";

export interface ModelAttempt {
  step: Step;
  provider: Provider;
  /** Temporal's count, from 1. */
  attempt: number;
  signal: AbortSignal;
}

const transcripts = new LRUCache<string, { head: Hash; messages: Message[] }>({ max: 32 });

/** Reads only the messages that this worker has not read before. */
export async function loadTranscript({ services, session, checkpoint }: Step): Promise<Message[]> {
  const { records } = services.store;
  const known = transcripts.get(session.id);
  const { hashes, continues } = await records.chain(checkpoint.transcript, known?.head);
  const messages = continues && known ? [...known.messages] : [];
  for (const hash of hashes) messages.push(await records.get<Message>(hash));
  if (checkpoint.transcript) transcripts.set(session.id, { head: checkpoint.transcript, messages });
  return messages;
}

export function addToUsage({ checkpoint, turn }: Step, usage: Usage): void {
  checkpoint.usage = addUsage(checkpoint.usage, usage);
  turn.usage = addUsage(turn.usage, usage);
}

/** One attempt at one request, streamed and accounted for. */
export async function requestReply(
  { step, provider, attempt, signal }: ModelAttempt,
  purpose: ProviderMetadata["purpose"],
  request: Pick<ModelRequest, "system" | "tools" | "messages">,
): Promise<ModelReply> {
  const settings = await step.settings();
  const live = new LiveEvents(step);
  const lost = await lastEventType(step);
  if (lost === "delta") live.emit({ type: "retract" });
  if (attempt > 1 && lost !== "retry")
    live.emit(retryEvent(step, attempt - 1, "restart", "The worker was interrupted", 0));

  const startedAt = Date.now();
  try {
    if (injectsFault(settings, [step.checkpoint.title, step.turn.number, step.turn.usage.steps], attempt - 1)) {
      throw new ProviderError("transient", INJECTED_FAULT.cause, INJECTED_FAULT.delayMs);
    }
    // A worker that was frozen or slow may have been overtaken since it loaded the step. Its commit will then lose.
    if ((await step.services.store.sessions.get(step.session.id))?.step !== step.session.step) {
      throw new Error("Another worker has taken this step.");
    }
    const reply = await provider.reply({
      ...request,
      signal,
      readMedia: (hash) => step.get<string>(hash),
      onDelta: (channel, text): void => {
        if (purpose === "reply") live.emit({ type: "delta", channel, text });
      },
    });
    if (reply.stop === "discard") live.emit({ type: "retract" });
    const { tokens, response } = reply;
    const identity = { provider: provider.name, model: provider.model };
    const cost = await costOf(settings, identity, tokens);
    addToUsage(step, { ...tokens, cost, steps: purpose === "reply" ? 1 : 0 });
    const durationMs = Date.now() - startedAt;
    step.emit({
      type: "provider_metadata",
      id: step.id,
      ...identity,
      purpose,
      response,
      tokens,
      cost,
      durationMs,
      attempts: attempt,
    });
    for (const text of reply.warnings ?? []) step.emit({ type: "notice", level: "warning", text });
    return reply;
  } catch (error) {
    if (!signal.aborted) live.emit({ type: "retract" });
    throw error;
  } finally {
    await live.flush();
  }
}

async function lastEventType({ services, session }: Step): Promise<string | undefined> {
  return (await services.store.events.page(session.id, session.lastEvent - 1)).at(-1)?.type;
}

function retryEvent({ id }: Step, attempt: number, kind: Retry["kind"], cause: string, delayMs: number): Retry {
  return { type: "retry", id, target: "model", attempt, kind, cause, nextAttemptAt: Date.now() + delayMs };
}

/** Shows the cause and the next attempt, and gives the failure that hands the retry to Temporal. */
export async function retryLater(
  step: Step,
  attempt: number,
  { message, retryAfterMs }: ProviderError,
): Promise<Error> {
  const delayMs = retryDelay(attempt, retryAfterMs);
  const live = new LiveEvents(step);
  live.emit(retryEvent(step, attempt, message === INJECTED_FAULT.cause ? "injected" : "fault", message, delayMs));
  await live.flush();
  return tryAgain(message, delayMs);
}
