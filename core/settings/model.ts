import { z } from "zod";

export const providerName = z.enum([
  "anthropic",
  "bedrock",
  "vertex",
  "foundry",
  "openai",
  "openai-chat",
  "ollama",
  "offline",
]);
export type ProviderName = z.output<typeof providerName>;

const dollarsPerMillionTokens = z.number().nonnegative();

export function isTimeZone(timeZone: string | undefined): timeZone is string {
  try {
    return Boolean(timeZone && new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

export const modelSettings = {
  /** Without it, the model's name or the keys in the environment decide. */
  provider: providerName.optional(),
  model: z.string().min(1).optional(),
  /** Answers when the model is out of service or declines. */
  fallback_model: z.string().min(1).optional(),
  fallback_provider: providerName.optional(),
  effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
  tool_format: z.enum(["auto", "json", "freeform"]).default("auto"),
  /** In tokens. Overrides what the provider reports. */
  context_window: z.int().positive().optional(),
  max_output_tokens: z.int().positive().optional(),
  /** Whether the model takes images, sound and PDFs. Without these, its name or its server decides. */
  vision: z.boolean().optional(),
  audio: z.boolean().optional(),
  pdf: z.boolean().optional(),
  /** The user's, for the date that the model is told. The client fills it in, since a worker may be anywhere. */
  timezone: z.string().refine(isTimeZone, "Expected a time zone such as Europe/Paris").optional(),
  /** By model name. */
  prices: z
    .record(
      z.string(),
      z.strictObject({
        input: dollarsPerMillionTokens,
        output: dollarsPerMillionTokens,
        cache_read: dollarsPerMillionTokens.optional(),
        cache_write: dollarsPerMillionTokens.optional(),
      }),
    )
    .default({}),
};
