import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/errors.ts";
import { fitImage } from "../../core/host/models/images.ts";
import { StoreError } from "../../core/host/store/database.ts";
import type { Hash } from "../../core/json.ts";
import { firstUnanswered, type MediaBlock, mediaOf } from "../../core/transcript.ts";
import type { MediaPart, Part } from "./adapter.ts";
import type { ModelRequest } from "../engine/provider.ts";

/** Per request, below the lowest limits among providers: 100 images and 32 MB. */
const MAX_COUNT = 100;
const MAX_BASE64 = 24_000_000;
const CACHE_BASE64 = 64_000_000;

interface RequestMedia {
  parts: Map<MediaBlock, Part>;
  /** The index of the message at which older media were last dropped. Reasoning that was signed before it is void. */
  prefixChangedAt: number;
  /** Only about media that came after the model's last reply, so that each is said once. */
  warnings: string[];
}

/** Decides what is sent for each media block: its bytes, or a note saying why not. `objection` may give such a reason. */
export async function loadMedia(
  { messages, readMedia }: Pick<ModelRequest, "messages" | "readMedia">,
  objection: (block: MediaBlock) => string | undefined,
): Promise<RequestMedia> {
  const media: RequestMedia = { parts: new Map(), prefixChangedAt: 0, warnings: [] };
  const firstNew = firstUnanswered(messages);
  const sent: { block: MediaBlock; size: number }[] = [];
  const exceeds = (share: number): boolean =>
    sent.length > MAX_COUNT * share || sent.reduce((sum, { size }) => sum + size, 0) > MAX_BASE64 * share;

  for (const [index, message] of messages.entries()) {
    const warn = (warning: string): void => void (index >= firstNew && media.warnings.push(warning));
    for (const block of mediaOf(message)) {
      const loaded = objection(block) ?? (await load(block, readMedia).catch(reasonToLeaveOut));
      if (typeof loaded === "string") {
        media.parts.set(block, note(block, loaded));
        warn(`The ${label(block)} was left out: ${loaded}.`);
        continue;
      }
      media.parts.set(block, { ...loaded, name: block.name, detail: block.detail });
      sent.push({ block, size: loaded.data.length });
      if (!exceeds(1)) continue;
      // Dropping media voids the provider's cache, so half are dropped at once and not one at each step.
      for (let oldest; sent.length > 1 && exceeds(0.5) && (oldest = sent.shift());) {
        media.parts.set(oldest.block, note(oldest.block, "newer media took its place"));
      }
      media.prefixChangedAt = index;
      warn("The conversation holds more media than one request may, so the oldest are no longer sent.");
    }
  }
  return media;
}

/** A fault of the store will pass, so the step is tried again rather than sent without its media. */
function reasonToLeaveOut(error: unknown): string {
  if (error instanceof StoreError) throw error;
  return messageOf(error);
}

function label({ type, name }: MediaBlock): string {
  return name ? `${type} ${name}` : type;
}

function note(block: MediaBlock, reason: string): Part {
  return { type: "text", text: `[The ${label(block)} was left out: ${reason}.]` };
}

/** Every step sends the same images again, and decoding them is slow. */
const fitted = new LRUCache<Hash, MediaPart>({ maxSize: CACHE_BASE64, sizeCalculation: ({ data }) => data.length });

async function load({ type, mediaType, hash }: MediaBlock, read: ModelRequest["readMedia"]): Promise<MediaPart> {
  if (type !== "image") {
    const data = await read(hash);
    if (data.length > MAX_BASE64) throw new Error("it is larger than a request may be");
    return { type, mediaType, data };
  }
  let image = fitted.get(hash);
  if (!image) {
    const converted = await fitImage(Buffer.from(await read(hash), "base64"));
    image = { type, mediaType: converted.mediaType, data: converted.bytes.toString("base64") };
    fitted.set(hash, image);
  }
  return image;
}
