import { describe, expect, jest, test } from "@jest/globals";
import fc from "fast-check";
import sharp from "sharp";
import { StallWatch } from "../../../activities/engine/turn/stall-watch.ts";
import { breaks, calls, fails, holds, runs, says, thinks, together } from "../../../client/testing/index.ts";
import { textOf } from "../../../core/transcript.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { until } from "../../support/basics.ts";
import { callsIn, CODE_TOOL, MODELS, picture, rawServer, result, scripted, text, user } from "./support.ts";

const SOURCE = 'const s = "é\\n😀";\nreturn s;';
const ofType = (request, type) => request.parts.filter((part) => part.type === type);
const refusals = (requests) => requests.flatMap((request) => request.refused ?? []);

describe.each(Object.keys(MODELS))("%s", (name) => {
  test("streams reasoning, text and source, and takes the results back", async () => {
    const first = thinks("Let me see 😀😀😀", together(says("On it 😀😀😀"), runs(SOURCE), calls("other", { n: 1 })));
    const { chat, requests } = await scripted(name, [first, thinks("So", says("Done")), says("Bye")]);
    const reply = await chat.ask("Go");
    const [script, other] = callsIn(reply);
    expect(reply.stop).toBe("end");
    expect(chat.deltas).toEqual({ reasoning: "Let me see 😀😀😀", text: "On it 😀😀😀", code: SOURCE });
    expect(script.input).toEqual(name === "openai" ? { input: SOURCE } : { code: SOURCE });
    expect(other).toMatchObject({ name: "other", input: { n: 1 } });

    await chat.ask(user({ ...result(other, "no such tool"), isError: true }, result(script, "42")));
    await chat.ask("Thanks");
    expect(requests[1].system).toBe("Be brief.");
    expect(requests[1].results).toMatchObject([{ text: "42", isError: false }, { isError: true }]);
    expect(ofType(requests[2], "thinking").map((part) => part.text)).toEqual(["Let me see 😀😀😀", "So"]);
    expect(requests[2].parts.slice(0, requests[1].parts.length)).toEqual(requests[1].parts);
    expect(requests).toHaveLength(3);
  });

  test("sends nothing once the worker has stood still", async () => {
    const { chat, requests } = await scripted(name, [says("One"), says("Two")]);
    const watch = new StallWatch();
    watch.stop();
    chat.beforeSend = watch.assertSteady;
    const clock = jest.spyOn(Date, "now").mockReturnValue(Date.now());
    try {
      await chat.ask("Go");
      clock.mockReturnValue(Date.now() + 8000);
      const refusal = { kind: "transient", message: expect.stringContaining("stood still") };
      await expect(chat.ask("Again")).rejects.toMatchObject(refusal);
      expect(requests).toHaveLength(1);
    } finally {
      clock.mockRestore();
    }
  });

  test("counts cached tokens apart", async () => {
    const tokens = { inputTokens: 10, outputTokens: 20, cacheReadTokens: 300, cacheWriteTokens: 4000 };
    const { chat } = await scripted(name, [{ ...says("Hi"), tokens }]);
    const uncached = { inputTokens: 4310, outputTokens: 20, cacheReadTokens: 0, cacheWriteTokens: 0 };
    expect((await chat.ask("Go")).tokens).toEqual(name === "ollama" ? uncached : tokens);
  });

  test.each([
    [429, "transient"],
    [529, "transient"],
    [500, "transient"],
    [408, "transient"],
    [400, "rejected"],
    [404, "rejected"],
    [401, "account"],
    [402, "account"],
    [413, "too_long"],
  ])("tries a %i once, and calls it %s", async (status, kind) => {
    const { chat, requests } = await scripted(name, [fails(status, "The reason", { "retry-after": "7" })]);
    const message = expect.stringContaining("The reason");
    await expect(chat.ask("Go")).rejects.toMatchObject({ name: "ProviderError", kind, retryAfterMs: 7000, message });
    expect(requests).toHaveLength(1);
  });

  test("reports a prompt that is too long", async () => {
    const { chat } = await scripted(name, [], { contextWindow: 100 });
    await expect(chat.ask("word ".repeat(200))).rejects.toMatchObject({ kind: "too_long" });
  });

  test("gives no call from a broken stream", async () => {
    const { chat, requests } = await scripted(name, [breaks(runs("return 1"))]);
    await expect(chat.ask("Go")).rejects.toMatchObject({ kind: "transient" });
    expect(requests).toHaveLength(1);
  });

  test("streams before the reply ends, and stops when aborted", async () => {
    const { chat } = await scripted(name, [holds(says("A long answer, which comes in many pieces"))]);
    const controller = new AbortController();
    const reply = chat.ask("Go", {}, controller.signal);
    await until(() => chat.deltas.text);
    controller.abort();
    await expect(reply).rejects.toMatchObject({ name: "ProviderError" });
    expect(chat.deltas.text).not.toContain("pieces");
  });

  test("marks malformed and cut-off calls, and can send them back", async () => {
    const cut = { ...calls("execute_code", '{"code": "await shell('), stop: "truncated" };
    const { chat, requests } = await scripted(name, [thinks("a", calls("other", "{oops")), cut, says("Sorry")]);
    const [bad] = callsIn(await chat.ask("Go"));
    expect(bad.malformed).toMatch(/did not run/);
    const reply = await chat.ask(user(result(bad, bad.malformed)));
    expect(reply.stop).toBe("truncated");
    expect(callsIn(reply)[0].malformed).toMatch(/did not run/);
    await chat.ask(user(result(callsIn(reply)[0], "cut")));
    expect(refusals(requests)).toEqual([]);
  });

  test("goes on after replies that are empty, blank or only reasoning", async () => {
    const { chat, requests } = await scripted(name, [
      {},
      says(" \n"),
      { thinking: "hm", stop: "truncated" },
      thinks("x", says("A")),
      says("B"),
    ]);
    for (const prompt of ["1", "2", "3", "4", "5"]) await chat.ask(prompt);
    expect(refusals(requests)).toEqual([]);
    expect(ofType(requests[4], "thinking")).toHaveLength(1);
  });

  test("sends and gives only well-formed text", async () => {
    const { chat, requests } = await scripted(name, [
      together(says("a\ud800b"), calls("other", { "\udc00": "\ud800" })),
    ]);
    chat.system = "\udc00";
    const reply = await chat.ask("x\ud83d");
    expect(requests[0].prompt).toBe("x\ufffd");
    expect([textOf(reply.content), chat.deltas.text]).toEqual(["a\ufffdb", "a\ufffdb"]);
    expect(callsIn(reply)[0].input).toEqual({ "\ufffd": "\ufffd" });
  });

  test("makes tool names and schemas legal, and gives the real name back", async () => {
    const { chat, requests } = await scripted(name, (request) => calls(request.tools[1].name));
    const union = { anyOf: [{ properties: { a: { type: "string" } } }, { properties: { b: { type: "number" } } }] };
    chat.tools = [
      { name: "a_b", description: "", input: true },
      { name: "a.b", description: "", input: union },
      { name: "x".repeat(200), description: "", input: { type: "string", required: true } },
    ];
    expect(callsIn(await chat.ask("Go"))[0].name).toBe("a.b");
    expect(Object.keys(requests[0].tools[1].schema.properties)).toEqual(["a", "b"]);
  });

  test("converts images from tools, and leaves out one that is broken or lost", async () => {
    const { chat, requests } = await scripted(name, [thinks("a", runs("x")), thinks("b", says("Seen")), says("Again")]);
    const png = await picture().png().toBuffer();
    const [call] = callsIn(await chat.ask(user(chat.media(png), "Look")));
    const huge = chat.media(await picture(9000, 90).tiff().toBuffer(), "image/png");
    const broken = chat.media(png.subarray(0, 60), "image/png", "bad.png");
    const lost = { type: "image", mediaType: "image/png", hash: "0".repeat(64) };
    const reply = await chat.ask(user({ ...result(call, huge, broken, lost), isError: true }));
    expect(reply.warnings).toEqual([expect.stringContaining("bad.png was left out"), expect.stringContaining("gone")]);

    expect((await chat.ask("And now?")).warnings).toEqual([]);
    const [first, second, ...others] = ofType(requests[2], "image");
    expect([first.data, others]).toEqual([png.toString("base64"), []]);
    expect(await sharp(Buffer.from(second.data, "base64")).metadata()).toMatchObject({ width: 2000, height: 20 });
    expect(refusals(requests)).toEqual([]);
  });

  test("goes on without images that the provider refuses", async () => {
    const { chat, requests } = await scripted(name, (request) =>
      ofType(request, "image").length > 0 ? fails(400, "Could not process image") : says("Blind"),
    );
    const reply = await chat.ask(user(chat.media(await picture().png().toBuffer()), "Look"));
    expect(reply.warnings[0]).toContain("Could not process image");
    expect(requests.map((request) => request.text.includes("left out"))).toEqual([false, true]);
  });

  test("drops audio with a warning when the model takes none", async () => {
    const { chat, requests } = await scripted(name, [says("Deaf")]);
    const reply = await chat.ask(user(chat.media(Buffer.from("RIFF"), "audio/wav", "a.wav"), "Listen"));
    expect(reply.warnings).toEqual([`The audio a.wav was left out: ${MODELS[name]} takes no audio.`]);
    expect(ofType(requests[0], "audio")).toEqual([]);
  });

  test("makes a valid request of any transcript", async () => {
    const { chat, requests } = await scripted(name, () => thinks("t", says("ok")));
    const id = fc.constantFrom("call_0", "functions.run:0", "x".repeat(90), "");
    const words = fc.constantFrom("", " ", "hi", "\ud800").map(text);
    const input = fc.constantFrom({}, { input: "1" }, { code: "1" }, "{bad", null, [1]);
    const call = fc.record({
      type: fc.constant("tool_call"),
      id,
      name: fc.constantFrom("execute_code", "a b", ""),
      input,
    });
    const answer = fc.record({
      type: fc.constant("tool_result"),
      callId: id,
      content: fc.array(words, { maxLength: 2 }),
      isError: fc.boolean(),
    });
    const foreign = fc.constant({ type: "reasoning", text: "private", opaque: { signature: "other" } });
    const message = fc.oneof(
      fc.array(fc.oneof(words, answer), { maxLength: 3 }).map((content) => ({ role: "user", content })),
      fc
        .array(fc.oneof(words, call, foreign), { maxLength: 3 })
        .map((content) => ({ role: "assistant", provider: "other", model: "m", content })),
    );
    const stretch = fc.array(message, { maxLength: 5 });
    await fc.assert(
      fc.asyncProperty(stretch, stretch, async (before, after) => {
        chat.messages = [...before];
        await chat.ask();
        chat.messages.push(...after);
        await chat.ask();
        expect(refusals(requests)).toEqual([]);
        expect(requests.at(-1).text).not.toContain("private");
      }),
      { seed: 5, numRuns: 40, endOnFailure: true },
    );
  });

  test("keeps the key out of errors, and names an address that does not answer", async () => {
    const raw = await rawServer((request, response) => {
      const sent = request.headers["x-api-key"] ?? request.headers.authorization;
      response.writeHead(401).end(JSON.stringify({ error: { message: `Wrong key ${sent}` } }));
    });
    await expect(raw.chat(name).ask("Go")).rejects.toThrow(/Wrong key (Bearer )?\[key\] \(check \w+_API_KEY\)/);
    await raw.close();
    await expect(raw.chat(name).ask("Go")).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining(new URL(raw.url).host),
    });
  });

  test("treats a stream that just ends as broken, and says so of a web page", async () => {
    let type = "text/event-stream";
    const raw = await rawServer((request, response) =>
      response.writeHead(request.url === "/api/show" ? 404 : 200, { "content-type": type }).end(),
    );
    await expect(raw.chat(name).ask("Go")).rejects.toMatchObject({ kind: "transient" });
    type = "text/html";
    await expect(raw.chat(name).ask("Go")).rejects.toMatchObject({
      kind: "rejected",
      message: expect.stringContaining("web page"),
    });
  });
});

test("an outage of the store fails the request, rather than leaving its media out", async () => {
  const { chat, requests } = await scripted("anthropic", [says("Blind")]);
  const outage = new StoreError("The store is locked.");
  const reply = (await chat.provider()).reply({
    system: "",
    tools: [],
    messages: [user(chat.media(Buffer.from("unread")), "Look")],
    readMedia: () => Promise.reject(outage),
    onDelta() {},
    signal: new AbortController().signal,
  });
  await expect(reply).rejects.toBe(outage);
  expect(requests).toEqual([]);
});

test("a conversation moves between all models, and reasoning returns only to its maker", async () => {
  const { chat, requests } = await scripted("anthropic", (request) => thinks(`by ${request.model}`, runs("return 1")));
  const choices = [...Object.entries(MODELS), ["anthropic", "claude-sonnet-5-6"], ["openai", "gpt-4.1"]];
  let next = user("Go");
  for (const [provider, model] of [...choices, ...choices]) {
    next = user(result(callsIn(await chat.ask(next, { provider, model }))[0], "1"));
  }
  expect(refusals(requests)).toEqual([]);
  for (const request of requests.slice(choices.length)) {
    expect(ofType(request, "thinking").map((part) => part.text)).toEqual([`by ${request.model}`]);
    const argument = request.tools[0].freeform ? "input" : "code";
    for (const call of ofType(request, "call")) expect(call.input).toEqual({ [argument]: "return 1" });
  }
});

describe.each(["anthropic", "openai"])("signatures at %s", (name) => {
  test.each([
    ["system prompt", (chat) => (chat.system = "Changed")],
    ["tool", (chat) => (chat.tools = [{ ...CODE_TOOL, description: "Changed" }])],
    ["message", (chat) => (chat.messages[0] = user("Changed"))],
  ])("a changed %s is refused, and the session goes on without the reasoning", async (_what, change) => {
    const { chat, requests } = await scripted(name, [thinks("a", says("A")), says("B")]);
    await chat.ask("Go");
    change(chat);
    expect((await chat.ask("More")).warnings).toEqual([expect.stringContaining("without its reasoning")]);
    expect(requests.map((request) => request.refused)).toEqual([
      undefined,
      expect.stringContaining("different conversation"),
      undefined,
    ]);
  });

  test("hold while the oldest of very many images give way", async () => {
    const { chat, requests } = await scripted(name, () => thinks("a", says("Seen")));
    const image = chat.media(await picture().png().toBuffer());
    for (let turn = 0; turn < 7; turn++) await chat.ask(user(...Array(24).fill(image), "Look"));
    expect(refusals(requests)).toEqual([]);
    expect(requests.map((request) => ofType(request, "image").length)).toEqual([24, 48, 72, 96, 69, 93, 66]);
    expect(requests.map((request) => ofType(request, "thinking").length)).toEqual([0, 1, 2, 3, 0, 1, 0]);
  });
});
