import { z } from "zod";

export const providerName = z.enum(["anthropic", "openai", "openai-chat", "ollama", "offline"]);
export type ProviderName = z.output<typeof providerName>;

const dollarsPerMillionTokens = z.number().nonnegative();

export const modelSettings = {
  /** Without it, the model's name or the keys in the environment decide. */
  provider: providerName.optional(),
  model: z.string().min(1).optional(),
  effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
  tool_format: z.enum(["auto", "json", "freeform"]).default("auto"),
  /** In tokens. Overrides what the provider reports. */
  context_window: z.int().positive().optional(),
  max_output_tokens: z.int().positive().optional(),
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
