import { json } from "node:stream/consumers";
import { describe, expect, jest, test } from "@jest/globals";
import fc from "fast-check";
import { createDeltas } from "../../../activities/providers/deltas.ts";
import { fails, runs, says, thinks, together } from "../../../client/testing/index.ts";
import { startProxy, viaProxy } from "../../support/proxy.ts";
import { callsIn, CODE_TOOL, conversation, MODELS, picture, rawServer, result, scripted, user } from "./support.ts";

const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
const chatStream = (...deltas) =>
  sse(...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })), {
    choices: [{ index: 0, finish_reason: "stop" }],
  });

describe("Anthropic", () => {
  test("asks for adaptive thinking and marks the prefix for the cache", async () => {
    const { chat, requests } = await scripted("anthropic", () => says("Hi"));
    for (const prompt of ["1", "2", "3"]) await chat.ask(prompt, { effort: "xhigh" });
    const { body } = requests[2];
    expect(body).toMatchObject({
      thinking: { type: "adaptive", display: "summarized" },
      output_config: { effort: "xhigh" },
    });
    expect(body.system[0].cache_control).toEqual({ type: "ephemeral" });
    expect(body.messages.map(({ content }) => "cache_control" in content[0])).toEqual([
      false,
      false,
      true,
      false,
      true,
    ]);
  });

  test.each(["claude-haiku-4-5-20251001", "claude-sonnet-4-20250514", "claude-opus-4-1"])(
    "sends %s no thinking or effort",
    async (model) => {
      const { chat, requests } = await scripted("anthropic", [says("Hi")]);
      await chat.ask("Go", { model, effort: "high" });
      expect(Object.keys(requests[0].body).filter((key) => /thinking|output_config/.test(key))).toEqual([]);
    },
  );

  test.each([
    ["continue", 2],
    ["context_full", 2],
    ["refusal", 1],
    ["discard", 0],
  ])("reports the stop %s", async (stop, blocks) => {
    const { chat } = await scripted("anthropic", [{ ...together(says("Why"), runs("1")), stop }]);
    const reply = await chat.ask("Go");
    expect([reply.stop, reply.content.length, reply.detail]).toEqual([
      stop,
      blocks,
      { refusal: "Why", discard: expect.stringContaining("schema_enforcement_failed") }[stop],
    ]);
  });

  test("sends a paused reply back as it is, and empty thinking too", async () => {
    const { chat, requests } = await scripted("anthropic", [
      { ...thinks("", says("Half")), stop: "continue" },
      thinks("b", says("Rest")),
      says("End"),
    ]);
    await chat.ask("Go");
    await chat.ask();
    await chat.ask("More");
    expect(requests[1].body.messages.at(-1).content.map(({ type }) => type)).toEqual(["thinking", "text"]);
    expect(requests).toHaveLength(3);
  });

  test.each([
    [
      429,
      { type: "rate_limit_error", message: "No more", details: { error_code: "enforced_spend_limit_reached" } },
      {},
      "account",
    ],
    [400, { type: "invalid_request_error", message: "Your credit balance is too low" }, {}, "account"],
    [429, { type: "rate_limit_error", message: "Slow down, or see billing" }, {}, "transient"],
    [500, { message: "Never" }, { "x-should-retry": "false" }, "rejected"],
    [400, { message: "Later" }, { "x-should-retry": "true" }, "transient"],
  ])("reads %i %j %j as %s", async (status, error, headers, kind) => {
    const raw = await rawServer((_request, response) =>
      response.writeHead(status, headers).end(JSON.stringify({ error })),
    );
    await expect(raw.chat("anthropic").ask("Go")).rejects.toMatchObject({ kind });
  });

  test("reads retry-after as milliseconds or a date, and ignores nonsense", async () => {
    const inAnHour = new Date(Date.now() + 3_600_000).toUTCString();
    const headers = [
      { "retry-after-ms": "250", "retry-after": "9" },
      { "retry-after": inAnHour },
      { "retry-after": "-1" },
      { "retry-after": "soon" },
    ];
    const { chat } = await scripted(
      "anthropic",
      headers.map((given) => fails(429, "Wait", given)),
    );
    const waits = [];
    while (waits.length < headers.length) waits.push(await chat.ask("Go").catch((error) => error.retryAfterMs));
    expect(waits).toEqual([250, expect.closeTo(3_600_000, -6), undefined, undefined]);
  });
});

describe("OpenAI Responses", () => {
  test.each([
    ["gpt-6.2-sol", "auto", "custom"],
    ["gpt-5-mini", "auto", "custom"],
    ["gpt-4.1", "auto", "function"],
    ["gpt-6.2-sol", "json", "function"],
    ["o3", "freeform", "custom"],
  ])("%s with tool_format %s gets a %s tool", async (model, format, type) => {
    const { chat, requests } = await scripted("openai", [says("Hi")]);
    await chat.ask("Go", { model, tool_format: format });
    expect(requests[0].body).toMatchObject({ store: false, tools: [{ type }] });
  });

  test.each([
    ["openai", "gpt-4.1", undefined],
    ["openai-chat", "gpt-4.1", undefined],
    ["openai-chat", "openai/gpt-5-chat-latest", undefined],
    ["openai-chat", "gpt-6.2-sol", "low"],
    ["openai-chat", "gpt-oss-120b", "low"],
    ["openai-chat", "some-model", "low"],
  ])("%s sends %s the effort %s", async (provider, model, sent) => {
    const { chat, requests } = await scripted(provider, [says("Hi")]);
    await chat.ask("Go", { model, effort: "low" });
    expect(requests[0].body.reasoning_effort ?? requests[0].body.reasoning?.effort).toBe(sent);
  });

  test("sends effort, and each message's phase back", async () => {
    const { chat, requests } = await scripted("openai", [together(says("Wait"), runs("1")), says("Done")]);
    await chat.ask(user(result(callsIn(await chat.ask("Go"))[0], "1")), { effort: "low" });
    expect(requests[1].body).toMatchObject({
      reasoning: { effort: "low" },
      input: [{}, { phase: "commentary" }, {}, {}],
    });
  });

  test("does without summaries for an organisation that may not read them", async () => {
    const raw = await rawServer(async (request, response) => {
      if (!(await json(request)).reasoning.summary)
        return response.end(sse({ type: "response.completed", response: { status: "completed" } }));
      response
        .writeHead(400)
        .end(JSON.stringify({ error: { message: "Must be verified", param: "reasoning.summary" } }));
    });
    expect((await raw.chat("openai").ask("Go")).stop).toBe("end");
  });
});

describe("Chat Completions", () => {
  test("falls back to JSON tools, and names the output limit as the model wants it", async () => {
    const { chat, requests } = await scripted("openai-chat", () => says("Hi"));
    for (const model of ["some-model", "gpt-5.4"])
      await chat.ask("Go", { model, tool_format: "freeform", max_output_tokens: 9 });
    expect(requests.map(({ body }) => [body.tools[0].type, body.max_tokens, body.max_completion_tokens])).toEqual([
      ["function", 9, undefined],
      ["function", undefined, 9],
    ]);
  });

  test("sends the audio that a model takes, and warns of the rest", async () => {
    const { chat, requests } = await scripted("openai-chat", [says("Heard")]);
    const sounds = [chat.media(Buffer.from("a"), "audio/mpeg"), chat.media(Buffer.from("b"), "audio/flac")];
    const reply = await chat.ask(user(...sounds, "Listen"), { model: "gpt-audio" });
    expect(requests[0].body.messages[1].content[0].input_audio).toEqual({ data: "YQ==", format: "mp3" });
    expect(reply.warnings).toEqual([expect.stringContaining("takes no audio/flac")]);
  });

  test("tells calls with one index apart, and returns a gateway's signatures", async () => {
    const bodies = [];
    const detail = { type: "reasoning.text", index: 0 };
    const raw = await rawServer(async (request, response) => {
      bodies.push(await json(request));
      response.end(
        chatStream(
          { reasoning_details: [{ ...detail, text: "a" }] },
          { reasoning_details: [{ ...detail, text: "b", signature: "s" }] },
          {
            tool_calls: [
              { index: 0, id: "x", function: { name: "one", arguments: "{}" }, extra_content: { signed: 1 } },
            ],
          },
          { tool_calls: [{ index: 0, id: "y", function: { name: "two", arguments: "" } }] },
        ),
      );
    });
    const chat = raw.chat("openai-chat");
    expect((await chat.ask("Go")).warnings).toEqual([expect.stringContaining("no token counts")]);
    await chat.ask("More");
    expect(bodies[1].messages[2]).toMatchObject({
      reasoning_details: [{ text: "ab", signature: "s" }],
      tool_calls: [
        { id: "x", extra_content: { signed: 1 } },
        { id: "y", function: { name: "two", arguments: "{}" } },
      ],
    });
  });
});

describe("Ollama", () => {
  test("keeps the digits of a long integer in a call", async () => {
    const call = '{"function":{"name":"get","arguments":{"id":1234567890123456789}}}';
    const raw = await rawServer((_request, response) =>
      response.end(`{"message":{"tool_calls":[${call}]},"done":true}\n`),
    );
    expect(callsIn(await raw.chat("ollama").ask("Go"))).toMatchObject([{ input: { id: "1234567890123456789" } }]);
  });

  test.each([
    [8192, undefined, 8192],
    [262_144, undefined, 65_536],
    [262_144, 100_000, 100_000],
  ])(
    "a model of %i tokens with context_window %s runs at %i, and drops nothing",
    async (contextWindow, setting, size) => {
      const { chat, requests } = await scripted("ollama", [says("Hi")], { contextWindow });
      await chat.ask("Go", { context_window: setting });
      expect(requests[0].body).toMatchObject({
        options: { num_ctx: size },
        truncate: false,
        shift: false,
        think: true,
      });
      expect((await (await chat.provider({ context_window: setting })).capabilities()).contextSize).toBe(size);
    },
  );

  test("still knows its model during an outage", async () => {
    const { model, chat } = await scripted("ollama", [says("Hi")], { contextWindow: 9000 });
    await chat.ask("Go");
    await model.close();
    const clock = jest.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_000);
    const capabilities = (await chat.provider()).capabilities().finally(() => clock.mockRestore());
    expect((await capabilities).contextSize).toBe(9000);
    await expect(chat.ask("More")).rejects.toMatchObject({ kind: "transient" });
  });

  test("tells a full context from a long reply", async () => {
    const { chat } = await scripted(
      "ollama",
      [{ ...says("Hi"), stop: "truncated", tokens: { inputTokens: 990, outputTokens: 10 } }],
      { contextWindow: 1000 },
    );
    expect((await chat.ask("Go")).stop).toBe("context_full");
  });

  test("says how to get a missing model, and gives up on one that cannot fit", async () => {
    let [status, error] = [404, "model not found"];
    const raw = await rawServer((_request, response) => response.writeHead(status).end(JSON.stringify({ error })));
    await expect(raw.chat("ollama").ask("Go")).rejects.toThrow("ollama pull");
    [status, error] = [500, "model requires more system memory (40 GiB) than is available"];
    await expect(raw.chat("ollama").ask("Go")).rejects.toMatchObject({ kind: "rejected" });
  });
});

test.each([
  ["anthropic", "claude-sonnet-5-6", { vision: true, audio: false, thinking: true, contextSize: 1_000_000 }],
  ["anthropic", "claude-haiku-4-5", { thinking: false, contextSize: 200_000 }],
  ["openai", "gpt-6.2-sol", { vision: true, audio: false, thinking: true }],
  ["openai-chat", "gpt-4o-audio-preview", { vision: false, audio: true, thinking: false, contextSize: 128_000 }],
])("%s reports the capabilities of %s", async (provider, model, capabilities) => {
  const { chat } = await scripted(provider, []);
  expect(await (await chat.provider({ model })).capabilities()).toMatchObject(capabilities);
});

test("a model without vision is told of the image in words", async () => {
  const { chat, requests } = await scripted("openai", [says("Blind")]);
  await chat.ask(user(chat.media(await picture().png().toBuffer())), { model: "o3-mini" });
  expect(requests[0].prompt).toBe("[The image was left out: o3-mini takes no images.]");
});

test.each(Object.keys(MODELS))("%s reuses connections from one provider to the next", async (name) => {
  const raw = await rawServer((_request, response) => response.writeHead(400).end("{}"));
  let connections = 0;
  raw.server.on("connection", () => connections++);
  for (let step = 0; step < 8; step++)
    await raw
      .chat(name)
      .ask("Go")
      .catch(() => {});
  expect([1, 2]).toContain(connections);
});

test.each(["anthropic", "openai"])("%s takes keys and headers from the turn's environment alone", async (provider) => {
  const { model, requests } = await scripted(provider, [says("Hi")]);
  const prefix = provider.toUpperCase();
  const workers = {
    [`${prefix}_CUSTOM_HEADERS`]: "x-worker: 1",
    [`${prefix}_API_KEY`]: "worker",
    OPENAI_ORG_ID: "worker",
  };
  const before = { ...process.env };
  Object.assign(process.env, workers);
  try {
    await conversation({ ...model.env, [`${prefix}_CUSTOM_HEADERS`]: "x-turn: 2\r\n" }, { provider }).ask("Go");
    await expect(conversation({}, { provider }).provider()).rejects.toMatchObject({ kind: "account" });
  } finally {
    for (const name of Object.keys(workers)) delete process.env[name];
    Object.assign(process.env, before);
  }
  expect(requests[0].headers["x-turn"]).toBe("2");
  expect(JSON.stringify(requests[0].headers)).not.toContain("worker");
});

test("a bearer token stands in for Anthropic's key", async () => {
  const { model, requests } = await scripted("anthropic", [says("Hi")]);
  await conversation({ ANTHROPIC_BASE_URL: model.url, ANTHROPIC_AUTH_TOKEN: model.env.ANTHROPIC_API_KEY }, {}).ask(
    "Go",
  );
  expect(requests[0].headers.authorization).toMatch(/^Bearer /);
});

test("source streams exactly, wherever its JSON is cut", () => {
  const property = fc.property(
    fc.string({ unit: "binary" }),
    fc.boolean(),
    fc.integer({ min: 1, max: 9 }),
    (code, ascii, size) => {
      const escape = (unit) => (ascii ? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}` : unit);
      const written = JSON.stringify({ code, other: "x" }, null, 1).replace(/[\u0080-\uffff]/g, escape);
      const pieces = [];
      const write = createDeltas(
        (_channel, piece) => pieces.push(piece),
        [CODE_TOOL],
        () => {},
      ).argumentsOf("execute_code");
      for (let at = 0; at < written.length; at += size) write(written.slice(at, at + size));
      return pieces.join("") === code && pieces.every((piece) => piece.isWellFormed());
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("goes through the turn's proxy, except to the usual names for this machine", async () => {
  const { model } = await scripted("anthropic", () => says("Hi"));
  const proxy = await startProxy();
  const env = { ...model.env, ...proxy.env };
  await conversation(env, {}).ask("Go");
  expect(proxy.targets).toHaveLength(0);
  await conversation({ ...env, ANTHROPIC_BASE_URL: viaProxy(model.url) }, {}).ask("Go");
  expect(proxy.targets).toHaveLength(1);
});
