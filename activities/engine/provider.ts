import type { Capabilities } from "../../core/host/models/capabilities.ts";
import type { Hash } from "../../core/json.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { AssistantBlock, Message, ModelTool } from "../../core/transcript.ts";
import type { Tokens } from "../../core/usage.ts";

export interface ModelRequest {
  system: string;
  tools: ModelTool[];
  messages: Message[];
  /** The same for all requests of one conversation, so that a provider can send them to the machine with its cache. */
  cacheKey?: string;
  /** The bytes of a media block, as base64. */
  readMedia(hash: Hash): Promise<string>;
  /** Called with each piece as it arrives. `code` is the source of a script that the model is writing. */
  onDelta(channel: "text" | "reasoning" | "code", text: string): void;
  signal: AbortSignal;
}

/**
 * - `end`: finished, with or without calls.
 * - `truncated`: hit the output limit. A call that was cut short is marked `malformed`.
 * - `continue`: paused by the provider, to be sent back as it is.
 * - `refusal`: declined, with the reason in `detail`.
 * - `context_full`: cut short by the context window.
 * - `discard`: unusable, so none of it is kept or run.
 */
export type StopReason = "end" | "truncated" | "continue" | "refusal" | "context_full" | "discard";

export interface ModelReply {
  content: AssistantBlock[];
  stop: StopReason;
  detail?: string;
  tokens: Tokens;
  /** As the provider reported them, for traces. */
  response: { id?: string; model?: string; finishReason?: string };
  /** What the user should know, such as audio that this model cannot take. */
  warnings?: string[];
}

/** One model of one provider. It never retries: Temporal does. */
export interface Provider {
  name: NonNullable<Settings["provider"]>;
  model: string;
  capabilities(): Promise<Capabilities>;
  /**
   * Resolves only with a whole reply, all of its text well-formed. Otherwise rejects with a `ProviderError`, or with
   * the `StoreError` of `readMedia`.
   */
  reply(request: ModelRequest): Promise<ModelReply>;
}

/**
 * - `transient`: worth trying again (429, 529, a broken stream).
 * - `account`: a bad key or a spend limit; the same request may pass once a person has acted.
 * - `too_long`: the input does not fit the context window.
 * - `filtered`: a content filter stopped the request. It reaches the engine as a reply that is a refusal.
 * - `rejected`: any other refusal of the request.
 */
export type ProviderErrorKind = "transient" | "account" | "too_long" | "filtered" | "rejected";

interface RetryAdvice {
  retryAfterMs?: number;
  patience?: number;
}

export class ProviderError extends Error {
  override name = "ProviderError";
  readonly kind: ProviderErrorKind;
  readonly retryAfterMs: number | undefined;
  /** How many times a transient fault may come before the turn pauses. Infinite for what can only be an outage. */
  readonly patience: number;
  /** The tokens of a reply that broke off, which are paid for all the same. */
  billed?: Tokens;

  constructor(kind: ProviderErrorKind, message: string, { retryAfterMs, patience = Infinity }: RetryAdvice = {}) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
    this.patience = patience;
  }
}
