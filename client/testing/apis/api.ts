import { z } from "zod";
import type { Json } from "../../../core/json.ts";
import type { Tokens } from "../../../core/usage.ts";
import type { ScriptedReply } from "../replies.ts";
import type { Conversation, RequestPart, ScriptedRequest } from "../request.ts";
import { Refusal } from "../rules.ts";

/** A scripted reply with everything filled in. */
export interface Answer {
  id: string;
  model: string;
  thinking: { text: string; signature: string } | undefined;
  text: string;
  /** `source` is set when the request offered the tool as freeform. */
  calls: { id: string; name: string; json: string; source: string | undefined }[];
  stop: ScriptedReply["stop"];
  endsWith: ScriptedReply["endsWith"];
  tokens: Tokens;
}

/** The server's side of one API. */
export interface Api {
  name: ScriptedRequest["api"];
  contentType: string;
  /** Throws when the body does not have the API's shape. */
  read(body: unknown): Conversation;
  /** The stream's frames: those that carry the reply, and those that end it. */
  write(answer: Answer): { content: string[]; ending: string[] };
  errorBody(status: number, message: string): Json;
}

export const anyJson: z.ZodType<Json> = z.custom<Json>();

export const objectSchema: z.ZodType<Json> = anyJson
  .refine((schema) => {
    const { type, anyOf, oneOf, allOf } = Object(schema);
    return type === "object" && !anyOf && !oneOf && !allOf;
  }, "a tool's schema must be a plain object at the top level")
  .refine(
    (schema) => Object.keys(Object(schema).properties ?? {}).every((key) => /^[\w.-]{1,64}$/.test(key)),
    "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
  )
  .refine(
    (schema) => !/"items":\[|"exclusiveM(in|ax)imum":(true|false)|"required":(true|false)/.test(JSON.stringify(schema)),
    "The schema is invalid. It must match draft 2020-12",
  );

/** Text in several pieces, cut with no regard for surrogate pairs or escapes. */
export function pieces(text: string): string[] {
  const size = Math.max(4, Math.ceil(text.length / 16));
  return Array.from({ length: Math.ceil(text.length / size) }, (_, index) =>
    text.slice(index * size, (index + 1) * size),
  );
}

export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

export function mediaFromUri(uri: string): RequestPart {
  const [start, mediaType = ""] = /^data:([^;,]+);base64,/.exec(uri) ?? [""];
  return { type: mediaType === "application/pdf" ? "document" : "image", mediaType, data: uri.slice(start.length) };
}

/** For APIs with no flag for an error, where the text has to say so. */
export function resultFromText(id: string, text: string): RequestPart {
  return { type: "result", id, text, isError: /^\w*error\b/i.test(text) };
}

export function parseArguments(json: string): Json {
  try {
    return JSON.parse(json);
  } catch {
    throw new Refusal("A call's arguments are not valid JSON");
  }
}

export function allInput({ inputTokens, cacheReadTokens, cacheWriteTokens }: Tokens): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

export function openAiErrorBody(status: number, message: string): Json {
  return {
    error: { message, type: status >= 500 ? "server_error" : "invalid_request_error", param: null, code: null },
  };
}

/** The list of tools that Chat Completions and Ollama share. */
export const functionTools: z.ZodType<Conversation["tools"]> = z
  .array(
    z.strictObject({
      type: z.literal("function"),
      function: z.strictObject({ name: z.string(), description: z.string().default(""), parameters: objectSchema }),
    }),
  )
  .default([])
  .transform((tools) =>
    tools.map(({ function: { name, description, parameters } }) => ({
      name,
      description,
      schema: parameters,
      freeform: false,
    })),
  );
