import { expect, test } from "@jest/globals";
import { holds, says } from "../../../client/testing/index.ts";
import { textOf } from "../../../core/transcript.ts";
import { scripted, text, user } from "./support.ts";

const call = { type: "tool_use", id: "a", name: "run", input: {} };
const answer = { type: "tool_result", tool_use_id: "a", content: "1" };
const assistant = (...content) => ({ role: "assistant", content });
const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };

test.each([
  ["without results", { messages: [user("Go"), assistant(call), user("More")] }],
  ["without results", { messages: [user("Go"), assistant(call), user("First", answer)] }],
  ["has no call", { messages: [user(answer)] }],
  ["not unique", { messages: [user("Go"), assistant(call), user(answer), assistant(call), user(answer)] }],
  ["blank", { messages: [user(" ")] }],
  ["lone surrogate", { messages: [user("\ud800")] }],
  ["first message", { messages: [assistant(text("Hi"))] }],
  [
    "signature",
    { messages: [user("Go"), assistant({ type: "thinking", thinking: "", signature: "x" }, text("A")), user("B")] },
  ],
  ["Could not process image", { messages: [user(image)] }],
  ["tool name", { tools: [{ name: "a.b", input_schema: { type: "object" } }] }],
  ["temperature", { temperature: 1 }],
])("refuses a request with: %s", async (reason, fields) => {
  const { model, chat, requests } = await scripted("anthropic", [says("Kept")]);
  const body = JSON.stringify({ model: "m", stream: true, max_tokens: 9, messages: [user("Go")], ...fields });
  const response = await fetch(`${model.url}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": model.env.ANTHROPIC_API_KEY },
    body,
  });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(reason)]);
  expect(requests[0].refused).toContain(reason);
  expect(textOf((await chat.ask("Go")).content)).toBe("Kept");
});

test("a held reply ends once released, and a script that has run out is not retried", async () => {
  const held = holds(says("One half and the other half"));
  const { chat } = await scripted("anthropic", [held]);
  const reply = chat.ask("Go");
  await held.reached;
  held.release();
  expect(textOf((await reply).content)).toBe("One half and the other half");
  await expect(chat.ask("More")).rejects.toMatchObject({
    kind: "rejected",
    message: expect.stringContaining("no reply left"),
  });
});
