import { z } from "zod";
import { malformedRule, parseRule } from "../policy/rule.ts";

const patterns = z.array(z.string().min(1)).default([]);
const rules = z
  .array(z.string().refine((text) => parseRule(text) !== undefined, { error: ({ input }) => malformedRule(input) }))
  .default([]);

export const policySettings = {
  policy: z
    .strictObject({
      /** Refuses every call that writes or executes. */
      read_only: z.boolean().default(false),
      /** Places outside the workspace that file tools may use too. */
      allowed_paths: patterns,
      denied_paths: patterns,
      denied_commands: patterns,
      allow: rules,
      ask: rules,
      deny: rules,
      /** An unanswered approval becomes a denial after this long. */
      approval_timeout_seconds: z.number().positive().optional(),
    })
    .prefault({}),
};
