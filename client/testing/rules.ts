import { createHash, type Hash } from "node:crypto";
import type { Json } from "../../core/json.ts";
import { type Conversation, isFromModel, type RequestPart } from "./request.ts";

/** A request that the real API would answer with an error. */
export class Refusal extends Error {
  readonly status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

export function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Refusal(otherwise);
}

const MAX_IMAGES = 100;
const MAX_IMAGE_BASE64 = 10 * 1024 * 1024;
const IMAGE_STARTS: Record<string, string> = {
  "image/png": "iVBOR",
  "image/jpeg": "/9j/",
  "image/gif": "R0lGO",
  "image/webp": "UklGR",
};

/** The rules that all four APIs are held to: where they differ, the strictest. */
export function checkRequest(conversation: Conversation, body: Json): void {
  const { tools, parts } = conversation;
  JSON.stringify(body, (key, value: unknown) => {
    demand(
      key.isWellFormed() && (typeof value !== "string" || value.isWellFormed()),
      "The request body is not valid JSON: lone surrogate",
    );
    return value;
  });
  demand(parts[0] && !isFromModel(parts[0]), "messages: the first message must be from the user");
  for (const { name } of [...tools, ...parts.filter((part) => part.type === "call")]) {
    demand(/^[\w-]{1,64}$/.test(name), `The tool name ${name} does not match ^[a-zA-Z0-9_-]{1,64}$`);
  }
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, "tools: names must be unique");
  demand(parts.filter((part) => part.type === "image").length <= MAX_IMAGES, `More than ${MAX_IMAGES} images`);
  for (const part of parts) {
    if (part.type === "text")
      demand(part.text.trim(), "messages: text content blocks must contain non-whitespace text");
    if (part.type === "document") demand(part.data.startsWith("JVBERi"), "The PDF specified was not valid");
    if (part.type !== "image") continue;
    demand(part.data.startsWith(IMAGE_STARTS[part.mediaType] ?? "?"), `Could not process image as ${part.mediaType}`);
    demand(part.data.length <= MAX_IMAGE_BASE64, "image exceeds 10 MB maximum");
  }
  checkPairs(parts);
  checkSignatures(conversation);
}

function checkPairs(parts: RequestPart[]): void {
  const seen = new Set<string>();
  const open = new Set<string>();
  const demandClosed = (): void =>
    demand(open.size === 0, `Calls were found without results immediately after: ${[...open].join(", ")}`);
  let answering = false;
  for (const part of parts) {
    if (part.type === "result")
      demand(open.delete(part.id), `The result ${part.id} has no call in the previous message`);
    else if (isFromModel(part) ? answering : part.type === "text") demandClosed();
    answering = !isFromModel(part);
    if (part.type !== "call") continue;
    demand(/^[\w-]{1,40}$/.test(part.id) && !seen.has(part.id), `The call id ${part.id} is illegal or not unique`);
    seen.add(part.id);
    open.add(part.id);
  }
  demandClosed();
}

function startPrefix({ model, system, tools }: Conversation): Hash {
  return createHash("sha256").update(JSON.stringify([model, system, tools.map((tool) => JSON.stringify(tool)).sort()]));
}

function signatureOf(prefix: Hash, thinking: string): string {
  return prefix.copy().update(thinking).digest("base64");
}

/** Binds reasoning to its model and to all that came before it. It needs no memory, so it outlasts the server. */
export function sign(conversation: Conversation, thinking: string): string {
  const prefix = startPrefix(conversation);
  for (const part of conversation.parts) prefix.update(JSON.stringify(part));
  return signatureOf(prefix, thinking);
}

function checkSignatures(conversation: Conversation): void {
  const prefix = startPrefix(conversation);
  for (const [index, part] of conversation.parts.entries()) {
    if (part.type === "thinking" && part.signature !== undefined) {
      const next = conversation.parts[index + 1];
      demand(next && isFromModel(next), "The final block in an assistant message cannot be thinking");
      demand(
        part.signature === signatureOf(prefix, part.text),
        "Invalid signature in thinking block: it is bound to a different conversation",
      );
    }
    prefix.update(JSON.stringify(part));
  }
}
