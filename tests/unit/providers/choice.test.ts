import { expect, test } from "@jest/globals";
import { chooseModel, endpointOf } from "../../../core/host/models/choice.ts";
import { costOf, requirePrice } from "../../../core/host/models/pricing.ts";

const BOTH = { ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "o" };

test.each([
  [{}, BOTH, "anthropic", "claude-opus-5-6"],
  [{}, { ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: "o" }, "openai", "gpt-6.2-sol"],
  [{}, {}, "offline", "planner"],
  [{ provider: "openai" }, BOTH, "openai", "gpt-6.2-sol"],
  [{ provider: "offline", model: "claude-opus-5-6" }, BOTH, "offline", "planner"],
  [{ model: "o3" }, BOTH, "openai", "o3"],
  [{ model: "gpt-oss:20b" }, BOTH, "ollama", "gpt-oss:20b"],
  [{ model: "meta/llama:free" }, { OPENAI_BASE_URL: "http://localhost:8000/v1" }, "openai-chat", "meta/llama:free"],
  [{ model: "qwen3" }, { OLLAMA_HOST: "localhost" }, "ollama", "qwen3"],
])("%j with %j is %s %s", (settings, env, provider, model) => {
  expect(chooseModel(settings, env)).toEqual({ provider, model });
});

test.each([
  [{ provider: "anthropic" }, {}, "Set ANTHROPIC_API_KEY"],
  [{ model: "gpt-5" }, { ANTHROPIC_API_KEY: "a" }, "Set OPENAI_API_KEY"],
  [{ provider: "ollama" }, {}, "--model"],
  [{ model: "mystery" }, {}, "--provider"],
  [{}, { ANTHROPIC_API_KEY: "a\nb" }, "Copy the key again"],
  [{}, { ...BOTH, ANTHROPIC_BASE_URL: "localhost:8080" }, "ANTHROPIC_BASE_URL must be"],
])("%j with %j is refused", (settings, env, advice) => {
  expect(() => chooseModel(settings, env)).toThrow(
    expect.objectContaining({ name: "UsageError", message: expect.stringContaining(advice) }),
  );
});

test.each([
  ["box", "http://box:11434"],
  [":9000", "http://127.0.0.1:9000"],
  ["[::1]", "http://[::1]:11434"],
  ["https://box/ollama", "https://box/ollama"],
])("OLLAMA_HOST %s means %s", (host, url) => expect(endpointOf("ollama", { OLLAMA_HOST: host }).url).toBe(url));

const TOKENS = { inputTokens: 1000, outputTokens: 2000, cacheReadTokens: 10_000, cacheWriteTokens: 4000 };
const cost = (provider, model, prices = {}) => costOf({ prices }, { provider, model }, TOKENS);

test("prices each kind of token at its own rate", async () => {
  expect(await cost("anthropic", "claude-haiku-4-5")).toBeCloseTo(
    (1000 * 1 + 2000 * 5 + 10_000 * 0.1 + 4000 * 1.25) / 1e6,
    9,
  );
  expect(await cost("openai-chat", "gpt-4.1")).toBeCloseTo((5000 * 2 + 2000 * 8 + 10_000 * 0.5) / 1e6, 9);
});

test("an override comes first, and its cache rates default to its input rate", async () => {
  const prices = { "claude-haiku-4-5": { input: 2, output: 10, cache_read: 1 } };
  expect(await cost("anthropic", "claude-haiku-4-5", prices)).toBeCloseTo(0.04, 9);
});

test("local models are free, and an unknown price is not zero", async () => {
  expect([await cost("ollama", "qwen3"), await cost("offline", "planner")]).toEqual([0, 0]);
  expect([await cost("anthropic", "house-model"), await cost("openai-chat", "constructor")]).toEqual([null, null]);
});

test("a cost limit needs a price, and the refusal shows an override that works", async () => {
  const choice = { provider: "openai", model: "house-model" };
  const error = await requirePrice({ prices: {} }, choice).catch((thrown) => thrown);
  expect(error.name).toBe("UsageError");
  await expect(requirePrice(JSON.parse(`{${error.message.split("\n").at(-1)}}`), choice)).resolves.toBeUndefined();
});
