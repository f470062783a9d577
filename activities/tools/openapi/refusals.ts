// What an error status means for a call.
import { retryAfterOf } from "../../../core/host/network/retry-after.ts";
import type { Json } from "../../../core/json.ts";
import { clip } from "../../../core/text.ts";
import { OutcomeUnknown, ToolError, TransientError } from "../../engine/tool.ts";
import type { HttpResponse } from "../web/exchange.ts";
import { isSafe } from "../web/request.ts";
import type { Sent } from "../web/send.ts";
import type { Operation } from "./operations.ts";

const MAX_BODY_LENGTH = 8000;
const DEFAULT_WAIT_MS = 1000;
const PASSING = [502, 503, 504];

/** How long the server wants to be left alone, if it does. */
export function waitOf({ status, headers }: HttpResponse): number | undefined {
  if (status !== 429 && !("retry-after" in headers)) return undefined;
  return retryAfterOf({ get: (name) => headers[name] ?? null }) ?? DEFAULT_WAIT_MS;
}

/** Whether the answer comes from reading where an effect led. The effect may then have happened, whatever the status. */
export function followsEffect({ method }: Operation, response: Sent): boolean {
  return !isSafe(method) && response.redirects.some((status) => status === 303 || (status < 303 && method === "POST"));
}

export function refusalOf(operation: Operation, response: Sent, body: Json): Error {
  const { method, path, idempotency } = operation;
  const { status } = response;
  const text = typeof body === "string" ? body.trim() : JSON.stringify(body);
  const answer = `answered ${status}${text && `: ${clip(text, MAX_BODY_LENGTH)}`}`;
  if (followsEffect(operation, response))
    return new OutcomeUnknown(
      `${method} ${path} was sent and answered with a redirect, whose target ${answer}`,
      status,
    );

  const message = `${method} ${path} ${answer}`;
  const retryAfterMs = waitOf(response);
  if (status < 500 && retryAfterMs) return new TransientError(message, { beforeEffect: true, retryAfterMs });
  // A gateway can give a 5xx after the server behind it has acted, even with a time to wait.
  const mayRepeat = isSafe(method) || idempotency !== undefined;
  if (mayRepeat && (retryAfterMs || PASSING.includes(status))) return new TransientError(message, { retryAfterMs });
  const error = new ToolError(message, status);
  error.body = text.length > MAX_BODY_LENGTH ? clip(text, MAX_BODY_LENGTH) : body;
  return error;
}
