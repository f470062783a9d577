import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import type { Hash } from "../../core/json.ts";
import { wellFormed } from "../../core/text.ts";
import type { ContentBlock } from "../../core/transcript.ts";
import { type Attachment, fromData, fromFile, fromUrl, isDataUri, refuseVideo } from "./attachments.ts";
import { findMentions } from "./mentions.ts";

export type PromptBlock =
  | { type: "text"; text: string }
  /** An http(s) URL or a data URI. */
  | { type: "image_url"; image_url: string | { url: string } }
  /** `data` is base64 or a data URI. */
  | { type: "audio"; data: string }
  | { type: "audio"; url: string }
  /** No provider takes video. The block exists so that it is refused in plain words. */
  | { type: "video"; url?: string; data?: string };

export type Prompt = string | PromptBlock[];

const MAX_ATTACHMENTS = 100;

const promptBlock = z.union([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.union([z.string(), z.object({ url: z.string() })]) }),
  z.object({ type: z.literal("audio"), data: z.string() }),
  z.object({ type: z.literal("audio"), url: z.string() }),
  z.object({ type: z.literal("video") }),
]);

export const promptSchema: z.ZodType<Prompt> = z.union([z.string(), z.array(promptBlock)], {
  error:
    'A prompt is a string or a list of blocks: { type: "text", text }, { type: "image_url", image_url: { url } } ' +
    'or { type: "audio", data }.',
});

interface ReadPromptOptions {
  /** Where `@file` mentions are looked up. Without it they stay text, and no file is read. */
  folder?: string;
  saveMedia(base64: string): Promise<Hash>;
}

/** Media come first, then attached text, then the prompt's own words. Nothing is saved unless all of it can be read. */
export async function readPrompt(
  prompt: Prompt,
  { folder, saveMedia }: ReadPromptOptions,
): Promise<{ content: ContentBlock[]; warnings: string[] }> {
  const parsed = promptSchema.safeParse(prompt);
  if (!parsed.success) throw new UsageError(z.prettifyError(parsed.error).replace(/^\W+/, ""));
  const blocks: PromptBlock[] = typeof parsed.data === "string" ? [{ type: "text", text: parsed.data }] : parsed.data;
  const texts = blocks.flatMap((block) => (block.type === "text" && block.text.trim() ? [block.text] : []));
  const { files, warnings } =
    folder === undefined ? { files: [], warnings: [] } : findMentions(texts.join("\n"), folder);
  const given = blocks.filter((block) => block.type !== "text");
  if (texts.length + given.length === 0) throw new UsageError("The prompt is empty. Say what you want done.");
  if (given.length + files.length > MAX_ATTACHMENTS) {
    throw new UsageError(`A prompt takes at most ${MAX_ATTACHMENTS} attachments. Send the rest in another prompt.`);
  }

  const attachments: Attachment[] = [];
  for (const block of given) attachments.push(await fromBlock(block));
  for (const { path, name } of files) attachments.push(await fromFile(path, name));

  const media: ContentBlock[] = [];
  const attachedTexts: string[] = [];
  for (const attachment of attachments) {
    if (attachment.type === "text") attachedTexts.push(attachment.text);
    else {
      const { bytes, ...described } = attachment;
      media.push({ ...described, hash: await saveMedia(bytes.toString("base64")) });
    }
  }
  const words = [...attachedTexts, ...texts].map((text): ContentBlock => ({ type: "text", text: wellFormed(text) }));
  return { content: [...media, ...words], warnings };
}

function fromBlock(block: Exclude<PromptBlock, { type: "text" }>): Promise<Attachment> {
  if (block.type === "video") throw refuseVideo("the video");
  if ("data" in block) return fromData(block.data, "audio");
  return fromUrl(addressOf(block), block.type === "audio" ? "audio" : "image");
}

function addressOf(block: { url: string } | { image_url: string | { url: string } }): string {
  if ("url" in block) return block.url;
  return typeof block.image_url === "string" ? block.image_url : block.image_url.url;
}

/** Whether reading the prompt would fetch anything. */
export function needsDownload(prompt: Prompt): boolean {
  if (typeof prompt === "string") return false;
  return prompt.some(
    (block) => block.type !== "text" && block.type !== "video" && !("data" in block) && !isDataUri(addressOf(block)),
  );
}
