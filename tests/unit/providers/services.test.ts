import { describe, expect, jest, test } from "@jest/globals";
import { breaks, calls, fails, runs, says, thinks } from "../../../client/testing/index.ts";
import { textOf } from "../../../core/transcript.ts";
import { callsIn, MODELS, picture, rawServer, result, scripted, user } from "./support.ts";

// What particular services send and refuse. The wordings are those that their users have reported.

const refusals = (requests) => requests.flatMap((request) => request.refused ?? []);
const sse = (...events) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });

async function readChat(body, type = "text/event-stream") {
  const raw = await rawServer((_request, response) => response.writeHead(200, { "content-type": type }).end(body));
  const chat = raw.chat("openai-chat");
  return { chat, reply: await chat.ask("Go") };
}

describe("a conversation that a service would refuse for ever", () => {
  test("DeepSeek gets its empty reasoning back", async () => {
    const { chat, requests } = await scripted("openai-chat", [thinks("", runs("1")), says("Done")]);
    const model = "deepseek-v4-pro";
    await chat.ask(user(result(callsIn(await chat.ask("Go", { model }))[0], "1")), { model });
    expect(requests[1].body.messages[2].reasoning_content).toBe("");
    expect(refusals(requests)).toEqual([]);
  });

  test.each([
    ["deepseek-v4-pro", [/reasoning_content/]],
    ["gemini-3-pro", [/thought_signature/]],
    ["mistral-large-latest", [/length of 9/, /role 'user' after role 'tool'/]],
  ])("%s takes over in the middle of a steered round, and refuses each thing only once", async (model, expected) => {
    const { chat, requests } = await scripted("openai-chat", [runs("1"), says("Done"), says("Bye")]);
    const [call] = callsIn(await chat.ask("Go"));
    expect((await chat.ask(user(result(call, "1"), "Stop that"), { model })).warnings).toEqual([]);
    await chat.ask("Thanks", { model });
    expect(refusals(requests)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
    expect(requests.at(-1).text).toContain("Stop that");
  });

  test.each([
    ["openai-chat", "Unrecognized request argument supplied: stream_options", "stream_options"],
    [
      "openai-chat",
      "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      '"max_tokens"',
    ],
    ["anthropic", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", "eager_input_streaming"],
  ])("%s does without what a server names: %s", async (provider, refusal, field) => {
    const { chat } = await scripted(provider, ({ body }) =>
      JSON.stringify(body).includes(field) ? fails(400, refusal) : says("Hi"),
    );
    expect(textOf((await chat.ask("Go", { max_output_tokens: 9 })).content)).toBe("Hi");
  });

  test.each(Object.keys(MODELS))(
    "%s is sent odd keys and old drafts in a legal form, and the call has its own keys",
    async (name) => {
      const { chat, requests } = await scripted(name, ({ tools: [{ schema }], results }) =>
        results.length > 0
          ? says("Done")
          : thinks("Hm", calls("list", { [schema.required[0]]: "a eq 1", pair: [1, "x"] })),
      );
      const properties = {
        $filter: { type: "string", required: true },
        pair: {
          type: "array",
          items: [{ type: "number", minimum: 0, exclusiveMinimum: true }],
          additionalItems: { type: "string" },
        },
        items: { type: "array" },
      };
      chat.tools = [{ name: "list", description: "", input: { type: "object", properties, required: ["$filter"] } }];
      const [call] = callsIn(await chat.ask("Go"));
      expect(call.input).toEqual({ $filter: "a eq 1", pair: [1, "x"] });
      await chat.ask(user(result(call, "1")));
      expect(refusals(requests)).toEqual([]);
      expect(requests[0].tools[0].schema.properties).toMatchObject({
        pair: { prefixItems: [{ exclusiveMinimum: 0 }], items: { type: "string" } },
        items: { type: "array", items: {} },
      });
    },
  );

  test("a schema that is still refused moves into the description", async () => {
    const { chat, requests } = await scripted("anthropic", ({ tools }) =>
      tools[0].schema.properties.n.type
        ? fails(400, "tools.0.custom.input_schema: JSON schema is invalid")
        : says("Hi"),
    );
    chat.tools = [{ name: "count", description: "Counts.", input: { properties: { n: { type: "int" } } } }];
    await chat.ask("Go");
    expect(requests[1].tools[0]).toMatchObject({
      description: expect.stringContaining('"int"'),
      schema: { properties: { n: {} } },
    });
  });

  test("llama.cpp's 500 for an image is no outage", async () => {
    const { chat } = await scripted("openai-chat", ({ parts }) =>
      parts.some((part) => part.type === "image")
        ? fails(500, "image input is not supported - hint: provide the mmproj")
        : says("Blind"),
    );
    const reply = await chat.ask(user(chat.media(await picture().png().toBuffer()), "Look"));
    expect(reply.warnings[0]).toContain("mmproj");
  });
});

describe.each(["openai-chat", "openai", "anthropic"])("errors through %s", (name) => {
  const error = (message, more = {}) => ({ error: { message, ...more } });

  test.each([
    [
      400,
      [error("The input token count (1196265) exceeds the maximum", { code: 400 })],
      "too_long",
      "input token count",
    ],
    [
      400,
      { message: "Please shorten", type: "invalid_request_error", code: "context_length_exceeded" },
      "too_long",
      "Please shorten",
    ],
    [400, error("Invalid request: Your request exceeded model token limit: 262144"), "too_long", "262144"],
    [400, error("prompt token count of 130000 exceeds the limit of 128000"), "too_long", "130000"],
    [
      400,
      error("Provider returned error", { metadata: { raw: '{"error":{"message":"Prompt exceeds max length"}}' } }),
      "too_long",
      "error: Prompt",
    ],
    [
      422,
      { detail: [{ loc: ["body", "seed"], msg: "Not permitted", input: { message: "context length" } }] },
      "rejected",
      "body.seed: Not permitted",
    ],
    [400, { error: "Bad Request", message: "No such deployment" }, "rejected", "No such deployment"],
    [400, error("Invalid input: string too long", { code: "string_above_max_length" }), "too_long", "string too long"],
    [400, { reason: "odd" }, "rejected", '{"reason":"odd"}'],
    [400, error("max_tokens exceeds the limit of 8192"), "rejected", "8192"],
    [429, error("Insufficient balance or no resource package.", { code: "1113" }), "account", "Insufficient balance"],
    [429, error("Your account is suspended", { type: "exceeded_current_quota_error" }), "account", "suspended"],
    [429, error("None left", { code: "credit_balance_exhausted" }), "account", "None left"],
    [400, error("Access denied", { code: "Arrearage" }), "account", "Access denied"],
    [
      429,
      [error("Quota", { details: [{ violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }] }] })],
      "account",
      "Quota",
    ],
    [400, [error("API key not valid. Please pass a valid API key.")], "account", "not valid"],
    [
      400,
      error("In order to access this model, your organization or workspace must have data retention enabled."),
      "account",
      "30 days",
    ],
    [429, { message: "Too many tokens, please wait before trying again." }, "transient", "please wait"],
    [500, error("model requires more system memory (40 GiB) than is available"), "rejected", "40 GiB"],
  ])("%i %j is %s", async (status, body, kind, words) => {
    const { chat } = await scripted(name, [fails(status, body)]);
    await expect(chat.ask("Go")).rejects.toMatchObject({ kind, message: expect.stringContaining(words) });
  });

  test("a content filter's 400 is a refusal", async () => {
    const { chat } = await scripted(name, [fails(400, error("The prompt was filtered", { code: "content_filter" }))]);
    expect(await chat.ask("Go")).toMatchObject({ stop: "refusal", detail: expect.stringContaining("was filtered") });
  });

  test.each([
    [fails(503), Infinity],
    [fails(529), Infinity],
    [fails(429, "Slow down", { "retry-after": "1" }), Infinity],
    [fails(429, "Slow down"), 20],
    [fails(500, "Internal server error"), 20],
    [fails(500, "Failed to parse the template"), 5],
    [breaks(says("Half of it")), 5],
  ])("%j is tried %d times", async (reply, patience) => {
    const { chat } = await scripted(name, [reply]);
    await expect(chat.ask("Go")).rejects.toMatchObject({ kind: "transient", patience });
  });
});

describe("how a reply ends", () => {
  test.each([
    ["openai-chat", "function_call_filter: MALFORMED_FUNCTION_CALL", "discard"],
    ["openai-chat", "content_filter: RECITATION", "refusal"],
    ["openai-chat", "model_length", "context_full"],
    ["openai-chat", "MAX_TOKENS", "truncated"],
    ["openai-chat", "eos", "end"],
    ["openai-chat", null, "end"],
    ["openai", "reasoning_deadline_exceeded", "discard"],
    ["anthropic", "something_new", "discard"],
    ["ollama", "unload", "discard"],
  ])("at %s, %s means %s", async (provider, endsWith, stop) => {
    const { chat } = await scripted(provider, [{ ...says("Some text"), endsWith }]);
    const reply = await chat.ask("Go");
    expect(reply.stop).toBe(stop);
    if (stop === "discard") expect(reply).toMatchObject({ content: [], detail: expect.stringContaining(endsWith) });
  });

  test("a server that ran out of resources is asked again, and its tokens are billed", async () => {
    const tokens = { inputTokens: 700, outputTokens: 30 };
    const { chat } = await scripted("openai-chat", [
      { ...says("Half"), endsWith: "insufficient_system_resource", tokens },
    ]);
    await expect(chat.ask("Go")).rejects.toMatchObject({
      kind: "transient",
      billed: tokens,
      message: expect.stringContaining("insufficient_system"),
    });
  });

  test("with no reason, the end mark is enough, but a stream that just stops is broken", async () => {
    const { reply } = await readChat(sse(delta({ content: "Whole" }), "[DONE]"));
    expect(reply).toMatchObject({
      stop: "end",
      tokens: { outputTokens: 2 },
      warnings: [expect.stringContaining("estimated")],
    });
    await expect(readChat(sse(delta({ content: "data: [DONE]" })))).rejects.toMatchObject({
      kind: "transient",
      patience: 5,
    });
  });

  test("Ollama's error inside a stream is no outage", async () => {
    const raw = await rawServer((request, response) =>
      response.end(request.url === "/api/show" ? "{}" : '{"error":"error parsing tool call"}\n'),
    );
    await expect(raw.chat("ollama").ask("Go")).rejects.toMatchObject({
      patience: 5,
      message: expect.stringContaining("parsing tool call"),
    });
  });
});

describe("what imitations of Chat Completions send", () => {
  test("content as a list of parts", async () => {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: "Hm" }] };
    const { chat, reply } = await readChat(
      sse(delta({ content: [thinking, { type: "text", text: "Hel" }] }), delta({ content: "lo" }, "stop")),
    );
    expect(chat.deltas).toMatchObject({ reasoning: "Hm", text: "Hello" });
    expect(reply.content.map((block) => block.text)).toEqual(["Hm", "Hello"]);
  });

  test("calls with no index or id, and arguments as an object", async () => {
    const call = (name, given) => delta({ tool_calls: [{ function: { name, arguments: given } }] });
    const body = sse(call("one", { id: 7 }), call("two", '{"n":'), call("two", "2}"), delta({}, "stop"));
    const { reply } = await readChat(body.replace(":7", ":1234567890123456789"));
    expect(callsIn(reply).map(({ name, input }) => [name, input])).toEqual([
      ["one", { id: "1234567890123456789" }],
      ["two", { n: 2 }],
    ]);
  });

  test("a whole completion in place of a stream, and an error with the status 200", async () => {
    const whole = { choices: [{ message: { content: "Hello" }, finish_reason: "stop" }] };
    expect(textOf((await readChat(JSON.stringify(whole, null, 2), "application/json")).reply.content)).toBe("Hello");
    const spent = JSON.stringify({ base_resp: { status_code: 1008, status_msg: "insufficient balance" } });
    await expect(readChat(spent, "application/json")).rejects.toMatchObject({ kind: "account" });
  });
});

describe("media", () => {
  const PDF = Buffer.from("%PDF-1.4");

  test.each([
    ["anthropic", {}, true],
    ["openai", {}, true],
    ["openai-chat", { model: "gpt-4.1" }, true],
    ["openai-chat", {}, false],
    ["openai-chat", { pdf: true }, true],
    ["ollama", { pdf: true }, false],
  ])("%s with %j reads a PDF: %s", async (provider, settings, reads) => {
    const { chat, requests } = await scripted(provider, [says("Read")]);
    const reply = await chat.ask(user(chat.media(PDF, "application/pdf", "docs/a.pdf"), "Read it"), settings);
    expect(requests[0].parts.filter((part) => part.type === "document").map((part) => part.data)).toEqual(
      reads ? [PDF.toString("base64")] : [],
    );
    expect(reply.warnings).toEqual(reads ? [] : [expect.stringContaining("takes no PDFs")]);
  });

  test("settings override what the name suggests", async () => {
    const { chat, requests } = await scripted("openai-chat", [says("Heard")]);
    const media = [chat.media(await picture().png().toBuffer()), chat.media(Buffer.from("a"), "audio/wav")];
    await chat.ask(user(...media), { vision: false, audio: true });
    expect(requests[0].parts.map((part) => part.type)).toEqual(["text", "audio"]);
  });

  test.each(["openai", "openai-chat"])("%s is told an image's detail", async (provider) => {
    const { chat, requests } = await scripted(provider, [says("Seen")]);
    await chat.ask(user({ ...chat.media(await picture().png().toBuffer()), detail: "low" }));
    expect(JSON.stringify(requests[0].body)).toContain('"detail":"low"');
  });
});

test("a cloud whose SDK is not installed names the command", async () => {
  const missing = Object.assign(new Error("Cannot find package"), { code: "ERR_MODULE_NOT_FOUND" });
  jest.unstable_mockModule("@anthropic-ai/bedrock-sdk", () => Promise.reject(missing));
  const { chat } = await scripted("bedrock", []);
  await expect(chat.ask("Go", { model: "global.anthropic.claude-opus-5-6" })).rejects.toMatchObject({
    kind: "account",
    message: expect.stringContaining("npm install @anthropic-ai/bedrock-sdk"),
  });
});

test("the scripted model declines a request for as long as it holds what was declined", async () => {
  const { chat } = await scripted("openai-chat", [{ ...says("No"), stop: "refusal" }, says("Fine")]);
  await chat.ask("A forbidden thing");
  expect((await chat.ask("Something else")).stop).toBe("refusal");
  chat.messages = [];
  expect((await chat.ask("Something else")).stop).toBe("end");
});
