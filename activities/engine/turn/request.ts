import { LRUCache } from "lru-cache";
import { costOf } from "../../../core/host/models/pricing.ts";
import type { Hash } from "../../../core/json.ts";
import type { ProviderMetadata } from "../../../core/events.ts";
import type { Message } from "../../../core/transcript.ts";
import { addUsage, type Usage } from "../../../core/usage.ts";
import { type ModelReply, type ModelRequest, type Provider, ProviderError } from "../provider.ts";
import { INJECTED_FAULT, injectsFault } from "../retries.ts";
import type { Step } from "../step/step.ts";
import { LiveEvents } from "./stream.ts";

/** One attempt at a step that calls the model. */
export interface ModelAttempt {
  step: Step;
  /** Temporal's count, from 1. */
  attempt: number;
  signal: AbortSignal;
  /** What this attempt and the step's earlier ones were billed. */
  spent: Usage;
  /** Set once a fault has come that is no plain outage. */
  attemptsLeft?: number;
}

export interface Models {
  provider: Provider;
  /** `fallback_model`, or the session's own model while the turn has fallen back. */
  standIn?: () => Promise<Provider>;
}

/** A fault that the setting `inject_faults` asked for. */
export class InjectedFault extends ProviderError {}

type Purpose = ProviderMetadata["purpose"];
type Request = Pick<ModelRequest, "system" | "tools" | "messages">;

/** One failure, or a short wait, is not worth a change of model. */
const OUTAGE = { attempts: 3, retryAfterMs: 30_000 };

const transcripts = new LRUCache<string, { head: Hash; messages: Message[] }>({ max: 32 });

/** Reads only the messages that this worker has not read before, and adds those that the step has appended. */
export async function loadTranscript(step: Step): Promise<Message[]> {
  const { session, changes, store } = step;
  const drafted: Message[] = [];
  let head = step.checkpoint.transcript;
  for (let record; head && (record = changes.records.get(head)); head = record.previous)
    drafted.unshift(JSON.parse(record.body) as Message);

  const known = transcripts.get(session.id);
  const { hashes, continues } = await store.records.chain(head, known?.head);
  const messages = continues && known ? [...known.messages] : [];
  for (const hash of hashes) messages.push(await store.records.get<Message>(hash));
  if (head) transcripts.set(session.id, { head, messages });
  return [...messages, ...drafted];
}

export function addToUsage({ checkpoint, turn }: Step, usage: Usage): void {
  checkpoint.usage = addUsage(checkpoint.usage, usage);
  turn.usage = addUsage(turn.usage, usage);
}

export function charge(model: ModelAttempt, usage: Usage): void {
  addToUsage(model.step, usage);
  model.spent = addUsage(model.spent, usage);
}

/** Asks the model, and its stand-in after an outage or a refusal. One that answers in its place keeps the rest of the turn. */
export async function requestReply(
  model: ModelAttempt,
  models: Models,
  purpose: Purpose,
  request: Request,
): Promise<ModelReply> {
  const { step, attempt } = model;
  const { provider: first, standIn } = models;
  const outcome = await requestOnce(model, first, purpose, request).catch(asProviderError);
  const isFailure = outcome instanceof ProviderError;
  const needsStandIn = isFailure
    ? outcome.kind === "transient" && (attempt >= OUTAGE.attempts || (outcome.retryAfterMs ?? 0) > OUTAGE.retryAfterMs)
    : outcome.stop === "refusal";
  if (!standIn || !needsStandIn) return isFailure ? Promise.reject(outcome) : outcome;

  try {
    const second = await standIn();
    const reply = await requestOnce(model, second, purpose, request);
    if (reply.stop === "refusal" && !isFailure) return outcome;
    [models.provider, models.standIn] = [second, async () => first];
    step.turn.fellBackIn = step.turn.fellBackIn === step.turn.runId ? undefined : step.turn.runId;
    const cause = isFailure ? outcome.message : `${first.model} declined to answer.`;
    step.warn(`${cause} ${second.model} takes over for this turn.`);
    return reply;
  } catch (error) {
    const { kind, message } = asProviderError(error);
    if (isFailure) throw Object.assign(outcome, { message: `${outcome.message} Its stand-in failed too: ${message}` });
    if (kind === "transient") throw error;
    step.warn(`The stand-in for ${first.model} failed: ${message}`);
    return outcome;
  }
}

function asProviderError(error: unknown): ProviderError {
  if (error instanceof ProviderError) return error;
  throw error;
}

/** One request, streamed and accounted for. */
async function requestOnce(
  model: ModelAttempt,
  provider: Provider,
  purpose: Purpose,
  request: Request,
): Promise<ModelReply> {
  const { step, attempt, signal } = model;
  const settings = await step.settings();
  const identity = { provider: provider.name, model: provider.model };
  const live = new LiveEvents(step);
  const startedAt = Date.now();
  try {
    if (injectsFault(settings, [step.checkpoint.title, step.turn.number, step.turn.usage.steps], attempt - 1)) {
      throw new InjectedFault("transient", INJECTED_FAULT.cause, { retryAfterMs: INJECTED_FAULT.delayMs });
    }
    // A worker that was frozen or slow may have been overtaken since it loaded the step. Its commit will then lose.
    if ((await step.services.store.sessions.get(step.session.id))?.step !== step.session.step) {
      throw new Error("Another worker has taken this step.");
    }
    const reply = await provider.reply({
      ...request,
      signal,
      cacheKey: step.session.traceId,
      readMedia: (hash) => step.get<string>(hash),
      onDelta: (channel, text): void => {
        if (purpose === "reply") live.emit({ type: "delta", channel, text });
      },
    });
    if (reply.stop === "discard" || reply.stop === "refusal") live.emit({ type: "retract" });
    const { tokens, response } = reply;
    const cost = await costOf(settings, identity, tokens);
    charge(model, { ...tokens, cost, steps: purpose === "reply" ? 1 : 0 });
    const measures = { tokens, cost, durationMs: Date.now() - startedAt, attempts: attempt };
    step.emit({ type: "provider_metadata", id: step.id, ...identity, purpose, response, ...measures });
    for (const text of reply.warnings ?? []) step.warn(text);
    return reply;
  } catch (error) {
    if (!signal.aborted) live.emit({ type: "retract" });
    const billed = error instanceof ProviderError && error.billed;
    if (billed) charge(model, { ...billed, cost: await costOf(settings, identity, billed), steps: 0 });
    throw error;
  } finally {
    await live.flush();
  }
}
