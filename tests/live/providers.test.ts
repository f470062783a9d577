// Calls the real APIs, and spends a few cents. docs/models.md says which variables turn each provider on.
import { describe, expect, test } from "@jest/globals";
import { textOf } from "../../core/transcript.ts";
import { callsIn, conversation, picture, result, user } from "../unit/providers/support.ts";

const { env } = process;
const choices = [
  (env.ANTHROPIC_API_KEY || env.ANTHROPIC_AUTH_TOKEN) && {
    provider: "anthropic",
    model: env.PERDURE_LIVE_ANTHROPIC_MODEL,
  },
  env.OPENAI_API_KEY && { provider: "openai", model: env.PERDURE_LIVE_OPENAI_MODEL },
  env.PERDURE_LIVE_CHAT_MODEL && { provider: "openai-chat", model: env.PERDURE_LIVE_CHAT_MODEL },
  env.PERDURE_LIVE_OLLAMA_MODEL && { provider: "ollama", model: env.PERDURE_LIVE_OLLAMA_MODEL },
].filter(Boolean);

if (choices.length === 0) throw new Error("The live tests need a key. Set ANTHROPIC_API_KEY or OPENAI_API_KEY.");

async function expectToolRound(chat, choice, number) {
  const first = await chat.ask("Call execute_code once with `return nextNumber();`, then tell me the number.", choice);
  const [call] = callsIn(first);
  expect(call.input.code ?? call.input.input).toContain("nextNumber");
  const second = await chat.ask(user(...callsIn(first).map((made) => result(made, number))), choice);
  expect(textOf(second.content)).toContain(number);
  expect(second.tokens.outputTokens).toBeGreaterThan(0);
  // A warning here would mean that reasoning was refused, and left out.
  expect([...first.warnings, ...second.warnings]).toEqual([]);
}

describe.each(choices)("$provider", (choice) => {
  test("writes a script and reads its result", () => expectToolRound(conversation(env, {}), choice, "731"));

  test("sees an image, or warns that it cannot", async () => {
    const chat = conversation(env, choice);
    chat.tools = [];
    const reply = await chat.ask(user(chat.media(await picture(200, 200).png().toBuffer()), "Name this colour."));
    expect([textOf(reply.content), ...reply.warnings].join(" ")).toMatch(/\bred\b|left out/i);
  });
});

test("one conversation passes through every provider and back", async () => {
  const chat = conversation(env, {});
  for (const [index, choice] of [...choices, choices[0]].entries())
    await expectToolRound(chat, choice, `${417 + index}`);
}, 600_000);
