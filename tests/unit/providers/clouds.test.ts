import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { anthropic } from "../../../client/testing/apis/anthropic.ts";
import { fails, runs, says, thinks } from "../../../client/testing/index.ts";
import { textOf } from "../../../core/transcript.ts";
import { NO_TOKENS } from "../../../core/usage.ts";
import { tempFolder } from "../../support/basics.ts";
import { callsIn, conversation, rawServer, result, scripted, user } from "./support.ts";

// Every test gives its credentials and a loopback address, so that no SDK looks for either anywhere else.

const BEDROCK = { provider: "bedrock", model: "eu.anthropic.claude-sonnet-4-5-20250929-v1:0" };

describe.each([
  ["bedrock", "global.anthropic.claude-opus-5-6"],
  ["vertex", "claude-opus-5-6"],
  ["foundry", "house-claude"],
])("%s", (provider, model) => {
  test("runs a round with signed reasoning", async () => {
    const { chat, requests } = await scripted(provider, [thinks("Hm", runs("return 1")), says("Done")]);
    const [call] = callsIn(await chat.ask("Go", { model }));
    expect(textOf((await chat.ask(user(result(call, "1")), { model })).content)).toBe("Done");
    expect(requests.map((request) => [request.model, request.refused])).toEqual(Array(2).fill([model, undefined]));
    expect(requests[1].parts.map((part) => part.type)).toEqual(["text", "thinking", "call", "result"]);
  });

  test("tries once, and reads the cloud's own error", async () => {
    const { chat, requests } = await scripted(provider, [fails(429, { message: "Too many requests, please wait" })]);
    await expect(chat.ask("Go", { model })).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining("please wait"),
    });
    expect(requests).toHaveLength(1);
  });
});

test("Foundry takes a bearer token in place of a key", async () => {
  const { model, requests } = await scripted("foundry", [says("Hi")]);
  const env = { ANTHROPIC_FOUNDRY_BASE_URL: model.url, ANTHROPIC_FOUNDRY_AUTH_TOKEN: model.env.ANTHROPIC_API_KEY };
  await conversation(env, { provider: "foundry", model: "house-claude" }).ask("Go");
  expect(requests[0].headers.authorization).toMatch(/^Bearer /);
});

test("Vertex says so when its key file is missing", async () => {
  const { model, requests } = await scripted("vertex", []);
  const env = {
    ...model.env,
    CLOUDSDK_AUTH_ACCESS_TOKEN: "",
    GOOGLE_APPLICATION_CREDENTIALS: join(tempFolder(), "key.json"),
  };
  await expect(conversation(env, { provider: "vertex" }).ask("Go")).rejects.toMatchObject({
    kind: "account",
    message: expect.stringContaining("key.json"),
  });
  expect(requests).toEqual([]);
});

describe("Bedrock's signed requests and binary stream", () => {
  function crc32(bytes) {
    let crc = ~0;
    for (const byte of bytes) {
      crc ^= byte;
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc >>> 0;
  }
  const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const checked = (...parts) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);
  const header = (name, value) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);

  function frame(event) {
    const headers = Buffer.concat([header(":message-type", "event"), header(":event-type", "chunk")]);
    const body = Buffer.from(JSON.stringify({ bytes: Buffer.from(/^data: (.*)/m.exec(event)[1]).toString("base64") }));
    return checked(checked(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
  }

  async function bedrock(credentials) {
    const seen = [];
    const { content, ending } = anthropic.write({
      id: "1",
      text: "Hello",
      calls: [],
      tokens: { ...NO_TOKENS, outputTokens: 2 },
    });
    const raw = await rawServer((request, response) => {
      seen.push(request.headers.authorization);
      response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
      response.end(Buffer.concat([...content, ...ending].map(frame)));
    });
    const env = { ANTHROPIC_BEDROCK_BASE_URL: raw.url, AWS_REGION: "eu-west-1", ...credentials };
    return { seen, chat: conversation(env, BEDROCK) };
  }

  function profileFiles() {
    const file = join(tempFolder(), "credentials");
    writeFileSync(file, "[work]\naws_access_key_id = FROMFILE\naws_secret_access_key = secret\n");
    return { AWS_SHARED_CREDENTIALS_FILE: file, AWS_CONFIG_FILE: `${file}.none` };
  }

  test.each([
    ["FROMTURN", () => ({ AWS_ACCESS_KEY_ID: "FROMTURN", AWS_SECRET_ACCESS_KEY: "secret" })],
    ["FROMFILE", () => ({ AWS_PROFILE: "work", ...profileFiles() })],
  ])("it signs with the key %s", async (id, credentials) => {
    const { chat, seen } = await bedrock(credentials());
    expect(textOf((await chat.ask("Go")).content)).toBe("Hello");
    expect(seen).toEqual([expect.stringMatching(`^AWS4-HMAC-SHA256 Credential=${id}/\\d+/eu-west-1/bedrock/`)]);
  });

  test("a profile that does not exist is for a person to put right", async () => {
    const { chat, seen } = await bedrock({ AWS_PROFILE: "other", ...profileFiles() });
    await expect(chat.ask("Go")).rejects.toMatchObject({ kind: "account", message: expect.stringContaining("other") });
    expect(seen).toEqual([]);
  });
});
