import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import type { Hash } from "../../core/json.ts";
import { wellFormed } from "../../core/text.ts";
import type { ContentBlock } from "../../core/transcript.ts";
import { type Attachment, fromData, fromFile, fromUrl, isDataUri, refuseVideo } from "./attachments.ts";
import { findMentions } from "./mentions.ts";
import { type Prompt, type PromptBlock, promptSchema } from "./prompt.ts";

const MAX_ATTACHMENTS = 100;

interface ReadPromptOptions {
  /** Where `@file` mentions are looked up. Without it they stay text, and no file is read. */
  folder?: string;
  /** The text whose mentions count. Default: all of the prompt's. */
  typed?: string;
  /** Whether media may be fetched from a URL. Default: true. */
  downloads?: boolean;
  saveMedia(base64: string): Promise<Hash>;
}

export function checkAttachmentCount(count: number): void {
  if (count > MAX_ATTACHMENTS)
    throw new UsageError(`A prompt takes at most ${MAX_ATTACHMENTS} attachments. Send the rest in another prompt.`);
}

/** Media come first, then attached text, then the prompt's own words. Nothing is saved unless all of it can be read. */
export async function readPrompt(
  prompt: Prompt,
  { folder, typed, downloads = true, saveMedia }: ReadPromptOptions,
): Promise<{ content: ContentBlock[]; warnings: string[] }> {
  const parsed = promptSchema.safeParse(prompt);
  if (!parsed.success) throw new UsageError(z.prettifyError(parsed.error).replace(/^\W+/, ""));
  const blocks: PromptBlock[] = typeof parsed.data === "string" ? [{ type: "text", text: parsed.data }] : parsed.data;
  const texts = blocks.flatMap((block) => (block.type === "text" && block.text.trim() ? [block.text] : []));
  const { files, warnings } =
    folder === undefined ? { files: [], warnings: [] } : findMentions(typed ?? texts.join("\n"), folder);
  const given = blocks.filter((block) => block.type !== "text");
  if (texts.length + given.length === 0) throw new UsageError("The prompt is empty. Say what you want done.");
  checkAttachmentCount(given.length + files.length);

  if (!downloads && given.some(needsDownload))
    throw new UsageError("Nothing is downloaded for this prompt. Send images and audio as data URIs.");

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

async function fromBlock(block: Exclude<PromptBlock, { type: "text" }>): Promise<Attachment> {
  if (block.type === "video") throw refuseVideo("the video");
  if (block.type === "file") return fromData(block.data, "document", block.name);
  if ("data" in block) return fromData(block.data, block.type);
  if (block.type !== "image_url") return fromUrl(block.url, block.type);
  const detail = typeof block.image_url === "string" ? undefined : block.image_url.detail;
  return { ...(await fromUrl(addressOf(block), "image")), ...(detail && { detail }) };
}

function addressOf(block: { url: string } | { image_url: string | { url: string } }): string {
  if ("url" in block) return block.url;
  return typeof block.image_url === "string" ? block.image_url : block.image_url.url;
}

function needsDownload(block: PromptBlock): boolean {
  return block.type !== "text" && block.type !== "video" && !("data" in block) && !isDataUri(addressOf(block));
}
