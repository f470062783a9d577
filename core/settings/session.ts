import { z } from "zod";

const namePatterns = z.array(z.string().min(1));
const limit = z.number().nonnegative();

/** Signing keys as Standard Webhooks writes them: 24 bytes or more, in base64. Several are for a change of keys. */
export const WEBHOOK_KEYS: RegExp = /^\s*(whsec_[A-Za-z0-9+/]{32,}={0,2}(\s+|$))+$/;
export const WEBHOOK_KEY_HINT =
  'expected whsec_ and 24 bytes or more in base64, as from: echo "whsec_$(openssl rand -base64 32)"';
const webhookSecret = z.string().refine((text) => text.includes("${") || WEBHOOK_KEYS.test(text), WEBHOOK_KEY_HINT);

export const sessionSettings = {
  /** Added to the built-in instructions. */
  system_prompt: z.string().optional(),
  /** Whether the instructions, skills and commands in the host's home count. Without it, unless the session has a user. */
  personal_instructions: z.boolean().optional(),
  /** Past this many tokens, the prompt's list of skills is shortened. */
  skill_token_budget: z.int().positive().default(3000),

  /** Limits for one turn, its subagents included. 0 means none. */
  max_steps: limit.int().default(50),
  max_tokens: limit.int().default(0),
  max_cost: limit.default(0),
  max_seconds: limit.default(0),
  max_subagent_depth: limit.int().default(2),

  /** Off, a rewind takes back no file changes. */
  snapshots: z.boolean().default(true),

  /** Which built-in tools are on. Without it, all but the offline planner's four. */
  tools: namePatterns.optional(),
  disabled_tools: namePatterns.default([]),
  direct_tools: namePatterns.default([]),
  nested_tools: namePatterns.default([]),
  /** Off, every tool is sent to the model. */
  scripts: z.boolean().default(true),
  /** Past this many tokens, stubs give way to `search_tools`. */
  stub_token_budget: z.int().positive().default(6000),
  /** Which read-only tools run inside the script's own activity. Without it, the local ones. */
  inline: namePatterns.optional(),

  /** Extension modules, besides those found in the extension folders. */
  extensions: z.array(z.string().min(1)).default([]),
  /** Told when a turn waits, completes or fails. */
  webhook: z
    .strictObject({
      url: z.string().min(1),
      headers: z.record(z.string(), z.string()).default({}),
      secret: webhookSecret.optional(),
    })
    .optional(),
  inject_faults: z.strictObject({ rate: z.number().min(0).max(1), seed: z.int().default(0) }).optional(),
};
