import { z } from "zod";
import { messageOf, rootCause } from "../../core/errors.ts";
import type { Endpoint } from "../../core/host/models/choice.ts";
import { oneLine } from "../../core/text.ts";
import { ProviderError, type ProviderErrorKind } from "../engine/provider.ts";

const optionalText = z.string().optional().catch(undefined);

/** The fields that providers and gateways use to describe an error. Each may wrap another in `error`. */
const errorBody = z.object({
  message: optionalText,
  type: optionalText,
  code: z.union([z.string(), z.number()]).optional().catch(undefined),
  details: z.object({ error_code: optionalText }).optional().catch(undefined),
  metadata: z.object({ raw: optionalText }).optional().catch(undefined),
});

/** What an SDK throws, and what an adapter throws for an error inside a stream. */
export interface ApiFailure {
  status?: number;
  headers?: Headers;
  error?: unknown;
  cause?: unknown;
}

const SPENT = /insufficient_quota|billing|spend[ _]?limit|usage[ _]limits?|credit balance/i;
const BAD_KEY = /authentication_error|permission_error|invalid_api_key/;
const TOO_LONG =
  /(prompt|input) (is )?too long|context[ _](length|window|size|limit)|request_too_large|too many (input )?tokens|input token count|maximum prompt length|request too large/i;
/** Ollama says this with a 500, though no wait will help. */
const NEVER_FITS = /requires more system memory/;
const BAD_REQUEST = /invalid|not_found|image|policy/;

export function streamEndedEarly(): Error {
  return new Error("the stream ended before the reply was complete");
}

export function toProviderError(thrown: unknown, provider: string, endpoint: Endpoint): ProviderError {
  const failure: ApiFailure = Object(thrown);
  const body = innermost(failure.error);
  const status = failure.status ?? (typeof body.code === "number" && body.code >= 400 ? body.code : undefined);
  const answered = status !== undefined || failure.error !== undefined;
  // "Connection error" says less than the "connect ECONNREFUSED" behind it.
  const reason = [body.message ?? messageOf(rootCause(thrown)), body.metadata?.raw].filter(Boolean).join(": ");
  const codes = [body.type, body.code, body.details?.error_code].join(" ");
  const kind = answered ? kindOf(status, codes, reason, failure.headers) : "transient";

  const lead = answered
    ? `${provider} answered ${status ?? "with an error"}`
    : `The connection to ${provider} at ${new URL(endpoint.url).host} failed`;
  const advice = adviceFor(status, provider, endpoint);
  // A short key is a placeholder such as "none", and masking it would garble ordinary words.
  const safe = endpoint.key && endpoint.key.length >= 8 ? reason.replaceAll(endpoint.key, "[key]") : reason;
  const message = `${lead}: ${oneLine(safe, 1000)}${advice}`.replace(/(?<![.!?])$/, ".");
  return new ProviderError(kind, message, retryAfterMs(failure.headers));
}

function adviceFor(status: number | undefined, provider: string, { keyVariable }: Endpoint): string {
  if (status === 401) return ` (check ${keyVariable})`;
  if (status !== 404) return "";
  return provider === "ollama" ? " (get the model with `ollama pull`)" : " (check the model's name and the base URL)";
}

function kindOf(status: number | undefined, codes: string, reason: string, headers?: Headers): ProviderErrorKind {
  // Rate limits often mention billing in passing, so for them only the code counts.
  const spent = SPENT.test(codes) || (status === 400 && SPENT.test(reason));
  if (spent || status === 401 || status === 402 || status === 403 || BAD_KEY.test(codes)) return "account";
  const tooLong = status === 429 ? /^request too large/i.test(reason) : TOO_LONG.test(`${codes} ${reason}`);
  if (status === 413 || tooLong) return "too_long";
  if (NEVER_FITS.test(reason)) return "rejected";
  const shouldRetry = status === undefined ? undefined : headers?.get("x-should-retry");
  if (shouldRetry === "true" || shouldRetry === "false") return shouldRetry === "true" ? "transient" : "rejected";
  if (status === undefined) return BAD_REQUEST.test(codes) ? "rejected" : "transient";
  return status >= 500 || [408, 409, 429].includes(status) ? "transient" : "rejected";
}

function innermost(body: unknown): z.output<typeof errorBody> {
  if (typeof body === "string") return { message: body };
  const { error }: ApiFailure = Object(body);
  return error ? innermost(error) : (errorBody.safeParse(body).data ?? {});
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const waits = [Number(headers?.get("retry-after-ms")), Number(after) * 1000];
  if (Number.isNaN(Number(after))) waits.push(Date.parse(after) - Date.now());
  const wait = waits.find((milliseconds) => milliseconds > 0 && milliseconds < 2 ** 31);
  return wait && Math.ceil(wait);
}
