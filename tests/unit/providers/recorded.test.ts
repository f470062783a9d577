import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { textOf } from "../../../core/transcript.ts";
import { CORPORA, describeWithCorpora } from "../../support/basics.ts";
import { callsIn, rawServer } from "./support.ts";

const PROVIDERS = { "anthropic-messages": "anthropic", "openai-responses": "openai", "openai-chat": "openai-chat" };
const STOPS = { max_tokens: "truncated", length: "truncated", refusal: "refusal" };
const FAILED_STREAMS = {
  "overloaded-mid-stream.sse": "transient",
  "openrouter-error-in-stream.sse": "rejected",
  "openai-error.1.chunks.txt": "account",
};
const ERRORS = {
  "anthropic-400-tool-turn.json": "rejected",
  "anthropic-404-model.json": "rejected",
  "openai-400-bad-parameter.json": "rejected",
  "openrouter-429-rate-limit.json": "transient",
  "anthropic-400-prompt-too-long.json": "too_long",
  "anthropic-401-auth.json": "account",
  "azure-429-retry-after.json": "transient",
  "ollama-400-prompt-too-long.json": "too_long",
  "openai-400-context-length.json": "too_long",
  "anthropic-529-overloaded.json": "transient",
};

function bodyOf(path, api) {
  const content = readFileSync(path, "utf8");
  if (path.endsWith(".sse")) return content;
  const lines = content.split("\n").filter(Boolean);
  if (api === "openai-chat") return [...lines, "[DONE]"].map((line) => `data: ${line}\n\n`).join("");
  return lines.map((line) => `event: ${JSON.parse(line).type}\ndata: ${line}\n\n`).join("");
}

/** What a stream says, read without the providers' code. */
function expectedOf(body) {
  const events = [...body.matchAll(/^data: (\{.*)$/gm)].map((match) => JSON.parse(match[1]));
  const deltas = events.map((event) => event.choices?.find((choice) => choice.index === 0)?.delta ?? event.delta);
  const usages = events.map((event) => event.usage ?? event.message?.usage ?? event.response?.usage);
  const usage = Object.assign({}, ...usages);
  const items = events.filter((event) => event.type === "response.output_item.done").map((event) => event.item);
  const messages = items.filter((item) => item.type === "message").map((item) => item.content[0].text);
  return {
    text: [...deltas.map((delta) => delta?.text ?? delta?.content ?? ""), ...messages].join(""),
    thinking: deltas.map((delta) => delta?.thinking ?? delta?.reasoning_content ?? delta?.reasoning ?? "").join(""),
    sealed: [
      ...deltas.map((delta) => delta?.signature),
      ...events.map((event) => event.content_block?.data),
      ...items.map((item) => item.encrypted_content),
    ].filter(Boolean),
    input:
      (usage.input_tokens ?? usage.prompt_tokens) +
      (usage.cache_read_input_tokens ?? 0) +
      (usage.cache_creation_input_tokens ?? 0),
    output: usage.output_tokens ?? usage.completion_tokens,
  };
}

describeWithCorpora("recorded responses", () => {
  const root = join(CORPORA, "provider-streams");
  const sources = readdirSync(root)
    .map((name) => join(root, name))
    .filter((folder) => existsSync(join(folder, "index.json")));
  const streams = sources.flatMap((folder) =>
    JSON.parse(readFileSync(join(folder, "index.json"), "utf8")).map((entry) => ({ ...entry, folder })),
  );
  const errors = sources
    .map((folder) => join(folder, "errors"))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => ({ name, folder })));

  test("all are here", () => expect([streams.length, errors.length]).toEqual([54, 10]));

  test.each(streams)("$file", async ({ folder, file, stop, toolCalls }) => {
    const [api, name] = file.split("/");
    const body = bodyOf(join(folder, file), api);
    const bytes = Buffer.from(body);
    let cuts = [];
    const raw = await rawServer(async (_request, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const [index, end] of [...cuts, bytes.length].entries()) {
        response.write(bytes.subarray(cuts[index - 1] ?? 0, end));
        await nextTick();
      }
      response.end();
    });
    const read = () =>
      raw
        .chat(PROVIDERS[api])
        .ask("Go")
        .catch(({ kind, message }) => ({ kind, message }));

    const reply = await read();
    if (FAILED_STREAMS[name]) expect(reply.kind).toBe(FAILED_STREAMS[name]);
    else {
      const expected = expectedOf(body);
      const reasoning = reply.content.filter((block) => block.type === "reasoning");
      const { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = reply.tokens;
      expect(reply.stop).toBe(name === "refusal.sse" ? "refusal" : (STOPS[stop] ?? "end"));
      expect(reply.content.map((block) => textOf([block])).join("")).toBe(expected.text);
      if (api !== "openai-responses") expect(reasoning.map((block) => block.text).join("")).toBe(expected.thinking);
      expect(
        reasoning.flatMap(({ opaque }) => opaque.signature ?? opaque.data ?? opaque.encrypted_content ?? []),
      ).toEqual(expected.sealed);
      expect(callsIn(reply).map((call) => [call.name, "malformed" in call])).toEqual(
        toolCalls.map((tool) => [tool, stop === "max_tokens"]),
      );
      expect([inputTokens + cacheReadTokens + cacheWriteTokens, outputTokens]).toEqual([
        expected.input,
        expected.output,
      ]);
    }

    const insideCharacters = [...bytes.keys()].filter((at) => bytes[at] >> 6 === 0b10);
    for (const random of fc.sample(fc.array(fc.nat(bytes.length), { minLength: 40, maxLength: 120 }), {
      seed: 3,
      numRuns: 2,
    })) {
      cuts = [...random, ...insideCharacters].sort((a, b) => a - b);
      expect(await read()).toEqual(reply);
    }
  });

  test.each(errors)("$name", async ({ folder, name }) => {
    const { status, headers, body } = JSON.parse(readFileSync(join(folder, name), "utf8"));
    let count = 0;
    const raw = await rawServer((request, response) => {
      if (request.url === "/api/show") return response.end("{}");
      count++;
      response.writeHead(status, headers).end(JSON.stringify(body));
    });
    const providers = name.startsWith("anthropic") ? ["anthropic"] : ["openai", "openai-chat", "ollama"];
    for (const provider of providers) {
      await expect(raw.chat(provider).ask("Go")).rejects.toMatchObject({
        kind: ERRORS[name],
        message: expect.stringContaining(body.error.message),
        retryAfterMs: name.startsWith("azure") ? 1000 : undefined,
      });
    }
    expect(count).toBe(providers.length);
  });
});
