import type { Hash, Json, JsonSchema } from "./json.ts";
import { plural } from "./text.ts";
import type { Outcome } from "./tools.ts";

export interface TextBlock {
  type: "text";
  text: string;
}

/** An image, a sound or a PDF. Its bytes are the record `hash`, as a base64 string. */
export interface MediaBlock {
  type: "image" | "audio" | "document";
  mediaType: string;
  hash: Hash;
  name?: string;
  /** How closely an OpenAI model looks at the image. */
  detail?: "low" | "high" | "auto";
}

export type ContentBlock = TextBlock | MediaBlock;

export interface ReasoningBlock {
  type: "reasoning";
  /** What a person may read of it, which can be nothing. */
  text: string;
  /** The provider's own item. It goes back unchanged to the model that made it, and to no other. */
  opaque: Json;
}

export interface ToolCallBlock {
  type: "tool_call";
  id: string;
  name: string;
  /** Exactly as the model wrote it. Raw source from a freeform call is `{ input }`. */
  input: Json;
  /** Why the arguments could not be read. Such a call does not run; the model is told this instead. */
  malformed?: string;
  /** What only the provider that made the block needs in order to send it back. */
  opaque?: Json;
}

export interface ToolResultBlock {
  type: "tool_result";
  callId: string;
  content: ContentBlock[];
  isError: boolean;
  /** What `content` puts into words. It is kept only for the offline planner, which reads data and not prose. */
  outcome?: Outcome;
}

export type AssistantBlock = (TextBlock & { opaque?: Json }) | ReasoningBlock | ToolCallBlock;

interface UserMessage {
  role: "user";
  content: (ContentBlock | ToolResultBlock)[];
  /** It is no prompt: the engine wrote it, such as a summary or news of changed tools. */
  fromEngine?: true;
}

export interface AssistantMessage {
  role: "assistant";
  provider: string;
  model: string;
  content: AssistantBlock[];
}

/** Provider-neutral. The message after one with calls holds a result for each. Messages of one role may follow each other. */
export type Message = UserMessage | AssistantMessage;

/** A tool as the model is told of it. */
export interface ModelTool {
  name: string;
  description: string;
  input: JsonSchema;
  /** Its one argument is source code, which a provider may let the model write raw. */
  takesSource?: boolean;
}

export function textOf(
  blocks: readonly (AssistantBlock | TextBlock | Pick<MediaBlock | ToolResultBlock, "type">)[],
): string {
  return blocks.flatMap((block): string[] => (block.type === "text" ? [block.text] : [])).join("\n\n");
}

/** The images, sounds and PDFs that a message shows the model, also in results. */
export function mediaOf(message: Message): MediaBlock[] {
  if (message.role === "assistant") return [];
  return message.content
    .flatMap((block) => (block.type === "tool_result" ? block.content : [block]))
    .filter((block) => block.type !== "text");
}

export function mediaNames(blocks: readonly ContentBlock[]): string[] {
  return blocks.flatMap((block) => (block.type === "text" ? [] : [block.name ?? block.mediaType]));
}

/** A text file, as the model is shown it. */
export function fileBlock(name: string, text: string): { type: "text"; text: string } {
  return { type: "text", text: `<file path=${JSON.stringify(name)}>\n${text}\n</file>` };
}

/** An attached file that the model is only told of. */
export function savedFileBlock(path: string, bytes: number): TextBlock {
  return { type: "text", text: `The attached file is in the workspace: ${path} (${plural(bytes, "byte")}).` };
}

/** Tells the words of a prompt from the `fileBlock`s and `savedFileBlock`s before them. */
export function splitPrompt(text: string): { files: string[]; words: string } {
  const block =
    /(?:<file path="([^\n]*)">\n.*?\n<\/file>|The attached file is in the workspace: ([^\n]+) \([\d,]+ bytes?\)\.)(?:\n\n|$)/sy;
  const files: string[] = [];
  let end = 0;
  for (let found = block.exec(text); found; found = block.exec(text)) {
    files.push(found[2] ?? found[1]!.replace(/\\(["\\])/g, "$1"));
    end = block.lastIndex;
  }
  return { files, words: text.slice(end) };
}

/** Whether a person or a calling program wrote the message. */
export function isPrompt(message: Message): boolean {
  return (
    message.role === "user" && !message.fromEngine && message.content.every((block) => block.type !== "tool_result")
  );
}

/** Where the messages begin that the model has yet to answer. */
export function firstUnanswered(messages: readonly Message[]): number {
  return messages.findLastIndex(({ role }) => role === "assistant") + 1;
}
