import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { describeError, type ErrorInfo, UnavailableError, UsageError } from "../../core/errors.ts";
import { createLogger } from "../../core/host/logger.ts";
import {
  FileRefused,
  IdempotencyKeyReused,
  NothingToResume,
  RepairOpen,
  ScheduleNotFound,
  SessionNotFound,
  StoreError,
} from "../index.ts";

const NAMES = {
  400: "BadRequest",
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  405: "MethodNotAllowed",
  409: "Conflict",
  413: "ContentTooLarge",
  429: "TooManyRequests",
} as const;

/** A refusal of a request. Its message names the cause and the next step. */
export class HttpError extends Error {
  readonly status: keyof typeof NAMES;

  constructor(status: keyof typeof NAMES, message: string) {
    super(message);
    this.name = NAMES[status];
    this.status = status;
  }
}

export class TooManyRequests extends HttpError {
  readonly waitSeconds: number;

  constructor(message: string, waitSeconds: number) {
    super(429, message);
    this.waitSeconds = waitSeconds;
  }
}

const FILE_STATUSES = { missing: 404, protected: 403, unfit: 400 } as const;

export function statusOf(error: unknown): ContentfulStatusCode {
  if (error instanceof HttpError) return error.status;
  if (error instanceof SessionNotFound || error instanceof ScheduleNotFound) return 404;
  if (error instanceof RepairOpen || error instanceof NothingToResume) return 409;
  if (error instanceof FileRefused) return FILE_STATUSES[error.code];
  if (error instanceof IdempotencyKeyReused) return 422;
  if (error instanceof UsageError) return 400;
  return error instanceof UnavailableError || error instanceof StoreError ? 503 : 500;
}

/** What the caller is told of an error. An unexpected one may hold anything of the server's, so only the log gets it. */
export function reportFault(error: unknown, { req }: Context): ErrorInfo {
  if (statusOf(error) !== 500) return describeError(error);
  if (!req.raw.signal.aborted) createLogger().error({ error, route: req.path }, "A request failed");
  return { name: "InternalError", message: "The server failed. Its log says why." };
}

/** For a request that is well formed, and can be at odds with what the session waits for. */
export function inConflict<Result>(work: Promise<Result>): Promise<Result> {
  return work.catch((error: unknown) => {
    throw error instanceof UsageError ? new HttpError(409, error.message) : error;
  });
}
