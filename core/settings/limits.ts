import { z } from "zod";

const MAX_PERIOD_SECONDS = 366 * 86_400;

export const concurrencySchema = z.int().min(1);
export const rateLimitSchema = z.strictObject({
  calls: z.int().min(1),
  seconds: z.number().positive().max(MAX_PERIOD_SECONDS),
});

/** How much a service may be called, by all sessions and workers of a store together. */
export const callLimitFields = {
  concurrency: concurrencySchema.optional(),
  rate_limit: rateLimitSchema.optional(),
};

export const limitSettings = {
  /** By host pattern. The hosts that fit one pattern share its limits. */
  host_limits: z.record(z.string().min(1), z.strictObject(callLimitFields)).optional(),
};
