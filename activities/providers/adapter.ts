import type { Capabilities } from "../../core/host/models/capabilities.ts";
import type { Endpoint, RemoteProvider } from "../../core/host/models/endpoint.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { MediaBlock, ReasoningBlock, TextBlock } from "../../core/transcript.ts";
import type { Tokens } from "../../core/usage.ts";
import type { Deltas } from "./deltas.ts";
import type { ModelReply } from "../engine/provider.ts";
import type { Quirk } from "./quirks.ts";

/** Media that the model can take, with its bytes as base64. */
export type MediaPart = Omit<MediaBlock, "hash"> & { data: string };
export type Part = TextBlock | MediaPart;

export interface Call {
  type: "tool_call";
  id: string;
  name: string;
  input: JsonObject;
  opaque?: Json;
}

export interface Result {
  call: Call;
  parts: Part[];
  isError: boolean;
}

export interface WireUserMessage {
  role: "user";
  /** One for each call of the wire message before, in order. They hold only text and images. */
  results: Result[];
  parts: Part[];
}

export interface WireAssistantMessage {
  role: "assistant";
  /** Whatever is opaque here was made by the model that is being asked. */
  blocks: ((TextBlock & { opaque?: Json }) | ReasoningBlock | Call)[];
}

export type WireMessage = WireUserMessage | WireAssistantMessage;

export interface WireTool {
  name: string;
  description: string;
  parameters: JsonObject & { type: "object" };
  takesSource: boolean;
}

/** A request that any provider takes: roles alternate, nothing is empty, names and ids are legal and unique. */
export interface WireRequest {
  system: string;
  tools: WireTool[];
  wireMessages: WireMessage[];
  capabilities: Capabilities;
  quirks: ReadonlySet<Quirk>;
  cacheKey: string | undefined;
  deltas: Deltas;
  /** The server has begun to answer, so a failure from here on is no outage. */
  onAccepted(): void;
  /** The counts so far, in case the stream breaks. */
  onTokens(tokens: Tokens): void;
  signal: AbortSignal;
}

/** Some servers count no tokens. */
export type WireReply = Omit<ModelReply, "tokens"> & { tokens: Tokens | undefined };

/** Translates to and from one API. The rules that all providers share are applied around it. */
export interface Adapter {
  /** The media types that it takes, where the model takes audio. */
  audioTypes?: readonly string[];
  /** Throws whatever its SDK throws, and when the stream ends before its last event. */
  send(request: WireRequest): Promise<WireReply>;
}

export interface AdapterOptions {
  provider: RemoteProvider;
  model: string;
  settings: Settings;
  endpoint: Endpoint;
  env: Environment;
  fetch: typeof fetch;
}
