import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { afterEach } from "@jest/globals";
import sharp from "sharp";
import { createProvider } from "../../../activities/providers/index.ts";
import { serveScriptedModel } from "../../../client/testing/index.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { stopServer } from "../../support/basics.ts";

export const MODELS = {
  anthropic: "claude-opus-5-6",
  openai: "gpt-6.2-sol",
  "openai-chat": "some-model",
  ollama: "qwen3:8b",
};

export const CODE_TOOL = {
  name: "execute_code",
  description: "Runs a script.",
  input: { type: "object", properties: { code: { type: "string" } }, required: ["code"] },
  takesSource: true,
};

const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));

export const text = (content) => ({ type: "text", text: content });
export const user = (...content) => ({
  role: "user",
  content: content.map((item) => (typeof item === "string" ? text(item) : item)),
});
export const result = (call, ...content) => ({
  type: "tool_result",
  callId: call.id,
  content: user(...content).content,
  isError: false,
});
export const callsIn = (reply) => reply.content.filter((block) => block.type === "tool_call");

export function picture(width = 8, height = 8, background = "red") {
  return sharp({ create: { width, height, channels: 3, background } });
}

/** A transcript that grows by each reply, as a session's does. */
export function conversation(env, defaults) {
  const records = new Map();
  const chat = {
    messages: [],
    system: "Be brief.",
    tools: [CODE_TOOL],
    deltas: { text: "", reasoning: "", code: "" },
    media(bytes, mediaType = "image/png", name = undefined) {
      const hash = createHash("sha256").update(bytes).digest("hex");
      records.set(hash, bytes.toString("base64"));
      return { type: mediaType.split("/")[0].replace("application", "document"), mediaType, hash, name };
    },
    beforeSend: undefined,
    provider: (settings = {}) =>
      createProvider(settingsSchema.parse({ ...defaults, ...settings }), env, chat.beforeSend),
    async ask(message = undefined, settings = {}, signal = new AbortController().signal) {
      if (message) chat.messages.push(typeof message === "string" ? user(message) : message);
      const provider = await chat.provider(settings);
      const reply = await provider.reply({
        system: chat.system,
        tools: chat.tools,
        messages: JSON.parse(JSON.stringify(chat.messages)),
        readMedia: async (hash) => records.get(hash) ?? Promise.reject(new Error("its record is gone")),
        onDelta: (channel, piece) => (chat.deltas[channel] += piece),
        signal,
      });
      chat.messages.push({ role: "assistant", provider: provider.name, model: provider.model, content: reply.content });
      return reply;
    },
  };
  return chat;
}

export async function scripted(provider, script, options = {}) {
  const model = await serveScriptedModel(script, options);
  servers.push(model);
  return { model, requests: model.requests, chat: conversation(model.env, { provider, model: MODELS[provider] }) };
}

/** For what the scripted model would never send. */
export async function rawServer(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => stopServer(server);
  servers.push({ close });
  const url = `http://127.0.0.1:${server.address().port}`;
  const key = "sk-secret-0123456789";
  const env = {
    ANTHROPIC_API_KEY: key,
    ANTHROPIC_BASE_URL: url,
    OPENAI_API_KEY: key,
    OPENAI_BASE_URL: url,
    OLLAMA_HOST: url,
    OLLAMA_API_KEY: key,
  };
  return { server, url, key, env, close, chat: (provider) => conversation(env, { provider, model: MODELS[provider] }) };
}
