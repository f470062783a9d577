import { expect, test } from "@jest/globals";
import { connect } from "../../../client/index.ts";
import { chooseModel, DEFAULT_MODELS, fallbackSettings } from "../../../core/host/models/choice.ts";
import { endpointOf } from "../../../core/host/models/endpoint.ts";
import { costOf, requirePrice } from "../../../core/host/models/pricing.ts";
import { tempFolder } from "../../support/basics.ts";

const BOTH = { ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "o" };
const BEDROCK_ID = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0";
const VERTEX = { CLOUD_ML_REGION: "europe-west1", ANTHROPIC_VERTEX_PROJECT_ID: "shop" };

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
  [{ model: BEDROCK_ID }, { ...BOTH, AWS_REGION: "eu-west-1" }, "bedrock", BEDROCK_ID],
  [{ model: "claude-sonnet-4-5@20250929" }, { ...BOTH, ...VERTEX }, "vertex", "claude-sonnet-4-5@20250929"],
  [{ model: "qwen2.5:7b" }, BOTH, "ollama", "qwen2.5:7b"],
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
  [{ model: BEDROCK_ID }, {}, "needs AWS_REGION"],
  [{ model: BEDROCK_ID }, { AWS_REGION: "x.example/" }, "plain name"],
  [{ model: "us.amazon.nova-pro-v1:0" }, { AWS_REGION: "us-east-1" }, "serves only Claude"],
  [{ provider: "vertex" }, { CLOUD_ML_REGION: "global" }, "needs ANTHROPIC_VERTEX_PROJECT_ID"],
  [{ provider: "foundry", model: "m" }, { ANTHROPIC_FOUNDRY_API_KEY: "k" }, "needs ANTHROPIC_FOUNDRY_RESOURCE"],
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

test.each([
  ["bedrock", { AWS_DEFAULT_REGION: "eu-west-1" }, "https://bedrock-runtime.eu-west-1.amazonaws.com"],
  ["vertex", VERTEX, "https://europe-west1-aiplatform.googleapis.com/v1"],
  ["vertex", { ...VERTEX, CLOUD_ML_REGION: "global" }, "https://aiplatform.googleapis.com/v1"],
  [
    "foundry",
    { ANTHROPIC_FOUNDRY_API_KEY: "k", ANTHROPIC_FOUNDRY_RESOURCE: "shop" },
    "https://shop.services.ai.azure.com/anthropic/",
  ],
])("%s with %j is at %s", (provider, env, url) => expect(endpointOf(provider, env).url).toBe(url));

test.each([
  ["anthropic", { fallback_model: "gpt-6.2-sol" }, "openai"],
  ["vertex", { fallback_model: "claude-haiku-5-5" }, "vertex"],
  ["vertex", { fallback_model: "claude-haiku-5-5", fallback_provider: "anthropic" }, "anthropic"],
])("the fallback of %s with %j is at %s, with none of the first model's limits", (provider, more, expected) => {
  const fallback = fallbackSettings({ provider, model: "claude-opus-5-6", context_window: 9, vision: false, ...more });
  expect(chooseModel(fallback, { ...BOTH, ...VERTEX })).toEqual({ provider: expected, model: more.fallback_model });
  expect([fallback.context_window, fallback.vision]).toEqual([undefined, undefined]);
});

const TOKENS = { inputTokens: 1000, outputTokens: 2000, cacheReadTokens: 10_000, cacheWriteTokens: 4000 };
const cost = (provider, model, prices = {}) => costOf({ prices }, { provider, model }, TOKENS);

test("prices each kind of token at its own rate", async () => {
  expect(await cost("anthropic", "claude-haiku-4-5")).toBeCloseTo(
    (1000 * 1 + 2000 * 5 + 10_000 * 0.1 + 4000 * 1.25) / 1e6,
    9,
  );
  expect(await cost("openai-chat", "gpt-4.1")).toBeCloseTo((5000 * 2 + 2000 * 8 + 10_000 * 0.5) / 1e6, 9);
});

test.each(Object.entries(DEFAULT_MODELS))("the default model of %s has a price", async (provider, model) => {
  expect(await cost(provider, model)).toEqual(expect.any(Number));
});

test.each([
  ["anthropic", "claude-opus-5-6", 1000 * 4 + 2000 * 20 + 10_000 * 0.2 + 4000 * 5],
  ["bedrock", "global.anthropic.claude-opus-5-6", 1000 * 4 + 2000 * 20 + 10_000 * 0.2 + 4000 * 5],
  ["openai", "gpt-6.2-sol", 1000 * 2 + 2000 * 10 + 10_000 * 0.1 + 4000 * 2.5],
])("%s sells %s at its published prices", async (provider, model, millionths) => {
  expect(await cost(provider, model)).toBeCloseTo(millionths / 1e6, 9);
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

test("the library says what a model takes, and settles the user's time zone", async () => {
  await using perdure = await connect({ env: { PERDURE_HOME: tempFolder(), TZ: "Pacific/Auckland", ...BOTH } });
  const options = { workspace: tempFolder(), settings: { model: "gpt-6.2-sol", vision: false } };
  expect(await perdure.capabilities(options)).toEqual({
    provider: "openai",
    model: "gpt-6.2-sol",
    vision: false,
    audio: false,
    pdf: true,
    thinking: true,
    contextSize: 272_000,
  });
  expect((await perdure.outlook(options)).settings.timezone).toBe("Pacific/Auckland");
});
