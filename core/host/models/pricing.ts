import { UsageError } from "../../errors.ts";
import type { Settings } from "../../settings/index.ts";
import { NO_USAGE, type Tokens } from "../../usage.ts";

type Prices = Pick<Settings, "prices">;
interface PricedModel {
  provider: string;
  model: string;
}

/** Models that the list lacks, each with one in the list whose published prices are the same. */
const PRICED_LIKE = { "claude-opus-5-6": "claude-opus-5-5", "gpt-6.2-sol": "gpt-6.1-sol" };

/** The list's names for sellers. A compatible endpoint may be anyone's, so there the model's name has to tell. */
const SELLERS: Record<string, string | undefined> = {
  anthropic: "anthropic",
  bedrock: "aws",
  vertex: "google",
  foundry: "azure",
  openai: "openai",
};

/** In US dollars, or null when the price is unknown. */
export async function costOf(settings: Prices, choice: PricedModel, tokens: Tokens): Promise<number | null> {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = tokens;
  const price = Object.hasOwn(settings.prices, choice.model) ? settings.prices[choice.model] : undefined;
  if (price) {
    const cached =
      cacheReadTokens * (price.cache_read ?? price.input) + cacheWriteTokens * (price.cache_write ?? price.input);
    return (inputTokens * price.input + outputTokens * price.output + cached) / 1e6;
  }
  if (choice.provider === "offline" || choice.provider === "ollama") return 0;

  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = {
    input_tokens: inputTokens + cacheReadTokens + cacheWriteTokens,
    output_tokens: outputTokens,
    cache_read_tokens: cacheReadTokens,
    cache_write_tokens: cacheWriteTokens,
  };
  const alike = Object.entries(PRICED_LIKE).reduce(
    (name, [lacking, listed]) => name.replace(lacking, listed),
    choice.model,
  );
  for (const model of [choice.model, alike]) {
    const listed = calcPrice(usage, model, { providerId: SELLERS[choice.provider] });
    if (listed && Object.keys(listed.model_price).length > 0) return listed.total_price;
  }
  return null;
}

/** A limit on cost means nothing without a price, so it is refused before anything is spent. */
export async function requirePrice(settings: Prices, choice: PricedModel): Promise<void> {
  if ((await costOf(settings, choice, NO_USAGE)) !== null) return;
  throw new UsageError(
    `The price of ${choice.model} is unknown, so max_cost cannot be kept. Drop the limit, or add this to your ` +
      `configuration with the model's own prices, in dollars per million tokens:\n` +
      `  "prices": { ${JSON.stringify(choice.model)}: { "input": 5, "output": 25, "cache_read": 0.5, "cache_write": 6.25 } }`,
  );
}
