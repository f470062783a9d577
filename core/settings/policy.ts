import { z } from "zod";
import { malformedRule, parseRule } from "../policy/rule.ts";

const pattern = z.string().min(1);
const rule = z.string().refine((text) => parseRule(text) !== undefined, { error: ({ input }) => malformedRule(input) });

// A pattern that would restrict less than it seems to, or allow more, is refused.

function restricting(text: z.ZodString): z.ZodDefault<z.ZodArray<z.ZodString>> {
  const error = "patterns have no {a,b} lists, so this one would match nothing. Write one pattern for each choice";
  return z.array(text.refine((given) => !/\{[^{}\s,]*,[^{}\s]*\}/.test(given), error)).default([]);
}

const allowRule = rule.refine(
  (text) => !/^https?:\/\/[^/\s]+\/\**[^*]/i.test(parseRule(text)?.pattern ?? ""),
  "a rule is about a whole host, so this one would allow more than its path. Name only the host",
);

export const policySettings = {
  policy: z
    .strictObject({
      /** Refuses every call that writes or executes. */
      read_only: z.boolean().default(false),
      /** Places outside the workspace that file tools may use too. */
      allowed_paths: z.array(pattern).default([]),
      denied_paths: restricting(pattern),
      denied_commands: restricting(pattern),
      allow: z.array(allowRule).default([]),
      ask: restricting(rule),
      deny: restricting(rule),
      /** An unanswered approval becomes a denial after this long. */
      approval_timeout_seconds: z.number().positive().optional(),
    })
    .prefault({}),
};
