import { z } from "zod";

const list = z.array(z.string().min(1)).default([]);

export const policySettings = {
  policy: z
    .strictObject({
      read_only: z.boolean().default(false),
      allowed_paths: list,
      denied_paths: list,
      denied_commands: list,
      allow: list,
      ask: list,
      deny: list,
      /** An unanswered approval becomes a denial after this long. */
      approval_timeout_seconds: z.number().positive().optional(),
    })
    .prefault({}),
};
