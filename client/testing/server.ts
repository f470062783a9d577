import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/json.ts";
import { estimateTokens, wellFormed } from "../../core/text.ts";
import { anthropic } from "./apis/anthropic.ts";
import type { Answer, Api } from "./apis/api.ts";
import { describeOllamaModel, ollama } from "./apis/ollama.ts";
import { openAiChat } from "./apis/openai-chat.ts";
import { openAiResponses } from "./apis/openai-responses.ts";
import type { ScriptedReply } from "./replies.ts";
import { type Conversation, describeRequest, type ScriptedRequest } from "./request.ts";
import { checkRequest, demand, Refusal, sign } from "./rules.ts";

/** Replies in order, or a function that picks each. A list is read as it goes, so a test may push to it later. */
export type Script = ScriptedReply[] | ((request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>);

export interface ScriptedModelOptions {
  /** In tokens, at four characters each. A longer request is answered with "prompt is too long". */
  contextWindow?: number;
}

export interface ScriptedModel {
  url: string;
  /** Keys and addresses that point every provider at this server. Any other key is answered with 401. */
  env: Record<string, string>;
  /** Every request for a reply, the refused ones too. */
  requests: ScriptedRequest[];
  close(): Promise<void>;
}

const KEY = "sk-scripted-model-key";
const ROUTES: Record<string, Api> = {
  "/v1/messages": anthropic,
  "/v1/responses": openAiResponses,
  "/v1/chat/completions": openAiChat,
  "/api/chat": ollama,
};

/** Bedrock and Vertex take Anthropic's requests with the model in the path, and the version in the body. */
const CLOUD_PATH = /^\/model\/(.+)\/invoke-with-response-stream$|^\/v1\/projects\/.+\/models\/(.+):streamRawPredict$/;

function fromCloud({ anthropic_version: version, ...body }: JsonObject, model: string): JsonObject {
  demand(version && !("model" in body), "anthropic_version is required, and model is not permitted");
  return { ...body, model: decodeURIComponent(model), stream: true };
}

/** A request's results and the user's paragraphs. The engine's own remarks, which are in parentheses, offend nobody. */
function declinable({ model, parts }: Conversation): string[] {
  return parts.flatMap((part): string[] => {
    const texts =
      part.type === "result"
        ? [part.text]
        : part.type === "text" && part.role === "user"
          ? part.text.split("\n\n")
          : [];
    return texts
      .filter((text) => !text.startsWith("("))
      .map((text) => `${model} ${"id" in part ? part.id : ""} ${text}`);
  });
}

/** Serves a model on loopback that follows `script`, and refuses what the real APIs refuse. */
export async function serveScriptedModel(
  script: Script,
  { contextWindow = 1_000_000 }: ScriptedModelOptions = {},
): Promise<ScriptedModel> {
  const requests: ScriptedRequest[] = [];
  /** The last thing that each declined request said. A model declines every later request that still holds it. */
  const declined = new Set<string>();
  let used = 0;

  async function replyTo(request: ScriptedRequest): Promise<ScriptedReply> {
    const said = declinable(request);
    if (said.some((piece) => declined.has(piece))) return { text: "Declined again.", stop: "refusal" };
    const reply = Array.isArray(script) ? script[used] : await script(request);
    demand(reply, `The scripted model has no reply left, after giving ${used}`);
    used++;
    // Ollama's API has no way to decline.
    if (reply.stop === "refusal" && request.api !== "ollama" && said.length > 0) declined.add(said.at(-1)!);
    return reply;
  }

  async function serve(
    api: Api,
    incoming: IncomingMessage,
    response: ServerResponse,
    cloudModel?: string,
  ): Promise<void> {
    const { headers } = incoming;
    const raw = { api: api.name, headers, body: (await json(incoming)) as JsonObject };
    const unread: Conversation = { model: "", system: "", tools: [], parts: [] };
    const request = describeRequest(unread, raw);
    requests.push(request);
    let reply: ScriptedReply;
    try {
      Object.assign(request, describeRequest(api.read(cloudModel ? fromCloud(raw.body, cloudModel) : raw.body), raw));
      const hasKey = api === ollama || headers["x-api-key"] === KEY || headers.authorization === `Bearer ${KEY}`;
      if (!hasKey) throw new Refusal("invalid API key", 401);
      checkRequest(request, raw.body);
      demand(
        request.tokens <= contextWindow,
        `prompt is too long: ${request.tokens} tokens > ${contextWindow} maximum`,
      );
      reply = await replyTo(request);
    } catch (error) {
      // A script that throws is answered with 400 too, since any 5xx would be retried.
      request.refused = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      reply = {
        error: { status: error instanceof Refusal ? error.status : 400, message: request.refused, headers: {} },
      };
    }
    if (!reply.error) return stream(api, toAnswer(reply, request), reply, response);
    const { status, message } = reply.error;
    sendJson(
      response,
      status,
      typeof message === "string" ? api.errorBody(status, message) : message,
      reply.error.headers,
    );
  }

  const server = createServer((incoming, response) => {
    const path = incoming.url?.split("?")[0] ?? "";
    const cloudModel = CLOUD_PATH.exec(path)?.slice(1).find(Boolean);
    const api = cloudModel ? anthropic : ROUTES[path];
    if (api) serve(api, incoming, response, cloudModel).catch(() => response.destroy());
    else if (path === "/api/show") sendJson(response, 200, describeOllamaModel(contextWindow));
    else sendJson(response, 404, { error: `The scripted model does not serve ${path}` });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    env: {
      ANTHROPIC_API_KEY: KEY,
      ANTHROPIC_BASE_URL: url,
      AWS_BEARER_TOKEN_BEDROCK: KEY,
      AWS_REGION: "us-east-1",
      ANTHROPIC_BEDROCK_BASE_URL: url,
      CLOUDSDK_AUTH_ACCESS_TOKEN: KEY,
      CLOUD_ML_REGION: "global",
      ANTHROPIC_VERTEX_PROJECT_ID: "scripted",
      ANTHROPIC_VERTEX_BASE_URL: `${url}/v1`,
      ANTHROPIC_FOUNDRY_API_KEY: KEY,
      ANTHROPIC_FOUNDRY_BASE_URL: url,
      OPENAI_API_KEY: KEY,
      OPENAI_BASE_URL: `${url}/v1`,
      OLLAMA_HOST: url,
    },
    requests,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function toAnswer(
  { thinking, text = "", calls = [], stop, endsWith, tokens }: ScriptedReply,
  request: ScriptedRequest,
): Answer {
  const id = randomBytes(8).toString("hex");
  return {
    id,
    model: request.model,
    thinking: thinking === undefined ? undefined : { text: thinking, signature: sign(request, wellFormed(thinking)) },
    text,
    calls: calls.map(({ name, input }, index) => {
      const written = typeof input === "string" ? input : JSON.stringify(input);
      const source = isJsonObject(input) && typeof input.code === "string" ? input.code : written;
      const freeform = request.tools.some((tool) => tool.freeform && tool.name === name);
      return { id: `call_${id}_${index}`, name, json: written, source: freeform ? source : undefined };
    }),
    stop,
    endsWith,
    tokens: {
      inputTokens: request.tokens,
      outputTokens: estimateTokens((thinking ?? "") + text + JSON.stringify(calls)),
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      ...tokens,
    },
  };
}

async function stream(api: Api, answer: Answer, reply: ScriptedReply, response: ServerResponse): Promise<void> {
  const { content, ending } = api.write(answer);
  const half = Math.floor(content.length / 2) + 1;
  response.writeHead(200, { "content-type": api.contentType }).write(content.slice(0, half).join(""));
  await reply.midway?.();
  response.write(content.slice(half).join(""));
  if (reply.breaks) response.socket?.end();
  else response.end(ending.join(""));
}

function sendJson(response: ServerResponse, status: number, body: unknown, headers: Record<string, string> = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}
