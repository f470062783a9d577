import type { Endpoint } from "../../core/host/models/choice.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { ReasoningBlock, TextBlock } from "../../core/transcript.ts";
import type { Deltas } from "./deltas.ts";
import type { Capabilities, ModelReply } from "../engine/provider.ts";

/** Text, or media that the model can take, as base64. */
export type Part = TextBlock | { type: "image" | "audio"; mediaType: string; data: string };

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

export interface UserTurn {
  role: "user";
  /** One for each call of the turn before, in order. They hold no audio. */
  results: Result[];
  parts: Part[];
}

export interface AssistantTurn {
  role: "assistant";
  /** Whatever is opaque here was made by the model that is being asked. */
  blocks: ((TextBlock & { opaque?: Json }) | ReasoningBlock | Call)[];
}

export type Turn = UserTurn | AssistantTurn;

export interface WireTool {
  name: string;
  description: string;
  parameters: JsonObject & { type: "object" };
  takesSource: boolean;
}

/** A request that any provider takes: roles alternate, nothing is empty, names and ids are legal and unique. */
interface WireRequest {
  system: string;
  tools: WireTool[];
  turns: Turn[];
  deltas: Deltas;
  signal: AbortSignal;
}

/** Translates to and from one API. The rules that all providers share are applied around it. */
export interface Adapter {
  capabilities(): Promise<Capabilities>;
  /** The media types that it takes, where the model takes audio. */
  audioTypes?: readonly string[];
  /** Throws whatever its SDK throws, and when the stream ends before its last event. */
  send(request: WireRequest): Promise<ModelReply>;
}

export interface AdapterOptions {
  model: string;
  settings: Settings;
  endpoint: Endpoint;
  env: Environment;
  fetch: typeof fetch;
}
