import { codeOf, messageOf, rootCause } from "../../core/errors.ts";
import { retryAfterOf } from "../../core/host/network/retry-after.ts";
import type { Endpoint } from "../../core/host/models/endpoint.ts";
import { oneLine } from "../../core/text.ts";
import { ProviderError, type ProviderErrorKind } from "../engine/provider.ts";

/** What an SDK throws, and what an adapter throws for an error inside a stream. */
interface ApiFailure {
  status?: number;
  headers?: Headers;
  error?: unknown;
}

/** How far a request got before it failed. */
export type Reached = "nothing" | "stream" | "output";

const SPENT_CODE =
  /insufficient_(quota|balance|credit|user_quota)|billing|spend_?limit|usage_limit|credit_balance|exceeded_current_quota|arrearage|budget_exceeded|PerDay|\b1113\b/i;
const SPENT_WORDS =
  /insufficient (account )?(balance|credits?|funds)|credit balance|credits? (are|is) depleted|used all available credits|(spend(ing)?|usage) (limits?|cap)/i;
const NO_ACCESS =
  /authentication_error|permission_error|invalid_api_key|API key not valid|data retention|Failed to (resolve AWS|acquire Google)/i;
const TOO_LONG =
  /(prompt|input) (is )?too long|context[ _](length|window|size|limit)|request[ _]too[ _]large|too many (input )?tokens|(input|prompt) token count|max_prompt_tokens|maximum prompt length|model token limit|prompt exceeds max|range of input length|reduce the length of the messages|tokens_limit_reached|string_above_max_length/i;
const FILTERED =
  /content_filter|content_policy_violation|prompt was flagged|cyber_policy|data_inspection_failed|Content Exists Risk|requires moderation/i;
/** Ollama and llama.cpp say these with a 500, though no wait will help. */
const HOPELESS =
  /requires more (system|gpu) memory|(image|audio) input is not supported|missing data required for image|requires --jinja|unknown model architecture|unable to load model/i;
const BAD_REQUEST = /invalid|not_found|image|policy|validation/i;
const BAD_CERTIFICATE = /CERT|^ERR_SSL_WRONG_VERSION_NUMBER$/;
const OVERLOADED = /overloaded|rate_limit|throttling|unavailable/i;
const UNEXPLAINED = /internal (server )?error|server had an error|error occurred while processing|no body/i;

/** The reply cannot be used, and asking again will give no other. */
export class UnusableResponse extends Error {}

export function streamEndedEarly(): Error {
  return new Error("the stream ended before the reply was complete");
}

export function toProviderError(
  thrown: unknown,
  provider: string,
  endpoint: Endpoint,
  reached: Reached,
): ProviderError {
  const failure: ApiFailure = Object(thrown);
  const cause = rootCause(thrown);
  const body = readBody(failure.error);
  const status = failure.status ?? body.status;
  const answered = status !== undefined || failure.error !== undefined;
  // "Connection error" says less than the "connect ECONNREFUSED" behind it.
  const words = [...new Set(body.messages)].join(": ") || messageOf(cause);
  const reason = body.param && !words.includes(body.param) ? `${words} (${body.param})` : words;
  const said = `${body.codes.join(" ")} ${reason}`;
  const kind = answered ? kindOfAnswer(status, body.codes.join(" "), reason, failure.headers) : kindOfSilence(thrown);

  const lead = answered
    ? `${provider} answered ${status ?? "with an error"}`
    : `The ${kind === "account" ? "sign-in" : reached === "nothing" ? "connection" : "request"} to ${provider} at ${new URL(endpoint.url).host} failed`;
  // A short key is a placeholder such as "none", and masking it would garble ordinary words.
  const safe = endpoint.key && endpoint.key.length >= 8 ? reason.replaceAll(endpoint.key, "[key]") : reason;
  const message = `${lead}: ${oneLine(safe, 1000)}${adviceFor(status, reason, provider, endpoint)}`;
  const retryAfterMs = retryAfterOf(failure.headers);
  const isOutage = answered
    ? retryAfterMs !== undefined || [408, 502, 503, 529].includes(status ?? 0) || (!status && OVERLOADED.test(said))
    : reached === "nothing";
  // These can be an outage too, but so can a request that will always fail, or an allowance that ran out.
  const mayBeOutage = isOutage || status === 429 || (status ?? 0) > 503 || UNEXPLAINED.test(said);
  const patience = reached === "output" || !mayBeOutage ? 5 : isOutage ? Infinity : 20;
  return new ProviderError(kind, message.replace(/(?<![.!?])$/, "."), { retryAfterMs, patience });
}

function adviceFor(
  status: number | undefined,
  reason: string,
  provider: string,
  { key, keyVariable }: Endpoint,
): string {
  if (/data retention/i.test(reason)) {
    return " (this model is only for organisations that let the provider keep requests for 30 days: turn that on in its console, or choose another --model)";
  }
  if (status === 401 && (key || !/^(bedrock|vertex)$/.test(provider))) return ` (check ${keyVariable})`;
  if (status !== 404) return "";
  return provider === "ollama" ? " (get the model with `ollama pull`)" : " (check the model's name and the base URL)";
}

function kindOfSilence(thrown: unknown): ProviderErrorKind {
  const cause = rootCause(thrown);
  if (NO_ACCESS.test(messageOf(thrown))) return "account";
  const isHopeless = BAD_CERTIFICATE.test(String(codeOf(cause))) || HOPELESS.test(messageOf(cause));
  return isHopeless || cause instanceof UnusableResponse ? "rejected" : "transient";
}

function kindOfAnswer(status: number | undefined, codes: string, reason: string, headers?: Headers): ProviderErrorKind {
  const said = `${codes} ${reason}`;
  if (FILTERED.test(said)) return "filtered";
  // An outage of a billing service is no empty account.
  const isSpent = SPENT_CODE.test(codes) || ((status ?? 0) < 500 && SPENT_WORDS.test(reason));
  if (isSpent || status === 401 || status === 402 || status === 403 || NO_ACCESS.test(said)) return "account";
  const isThrottled = status === 429 || /throttling/i.test(codes);
  if (status === 413 || (isThrottled ? /^request too large/i : TOO_LONG).test(isThrottled ? reason : said))
    return "too_long";
  if (HOPELESS.test(reason)) return "rejected";
  const shouldRetry = status === undefined ? undefined : headers?.get("x-should-retry");
  if (shouldRetry === "true" || shouldRetry === "false") return shouldRetry === "true" ? "transient" : "rejected";
  if (status === undefined) return BAD_REQUEST.test(codes) ? "rejected" : "transient";
  return status >= 500 || [408, 409, 429].includes(status) ? "transient" : "rejected";
}

const MESSAGE_FIELDS = new Set(["error", "errors", "message", "Message", "detail", "msg", "status_msg", "raw"]);
const CODE_FIELDS = new Set(["type", "code", "error_code", "quotaId"]);

/** Servers nest an error in objects, in lists and in JSON text, each in its own way. So every level is searched. */
function readBody(body: unknown): { messages: string[]; codes: string[]; status?: number; param?: string } {
  const found: ReturnType<typeof readBody> = { messages: [], codes: [] };
  const visit = (value: unknown, field: string, depth: number): void => {
    if (depth > 10 || value === null) return;
    if (Array.isArray(value) && field === "loc") found.messages.push(value.join("."));
    else if (Array.isArray(value)) for (const item of value) visit(item, field, depth + 1);
    else if (typeof value === "object") {
      // A validation error repeats the request under `input`.
      for (const [name, inner] of Object.entries(value)) if (name !== "input") visit(inner, name, depth + 1);
    } else if (field === "code" && typeof value === "number" && value >= 400 && value < 600) found.status ??= value;
    else if (field === "param") found.param = String(value);
    else if (CODE_FIELDS.has(field)) found.codes.push(String(value));
    else if (typeof value === "string" && MESSAGE_FIELDS.has(field)) {
      const parsed = parseContainer(value);
      if (parsed) visit(parsed, field, depth + 1);
      else if (value.trim()) found.messages.push(value);
    }
  };
  visit(body, "error", 0);
  if (found.messages.length === 0 && body) found.messages.push(typeof body === "string" ? body : JSON.stringify(body));
  return found;
}

function parseContainer(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) && JSON.parse(text);
  } catch {
    return undefined;
  }
}
