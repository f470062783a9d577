import type { Provider } from "../provider.ts";

const TEXT = "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or use --provider ollama --model NAME.";

export function createOfflineProvider(): Provider {
  return {
    name: "offline",
    model: "planner",
    capabilities: async () => ({ vision: false, audio: false, thinking: false, contextSize: 1_000_000 }),
    async reply({ onDelta }) {
      onDelta("text", TEXT);
      const tokens = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
      return { content: [{ type: "text", text: TEXT }], stop: "end", tokens, response: {} };
    },
  };
}
