import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { messageOf, UsageError } from "../../core/errors.ts";
import { fitImage } from "../../core/host/models/images.ts";
import { fetchVia } from "../../core/host/network/fetch.ts";
import { decodeUserText, isBinary } from "../../core/host/files/encoding.ts";
import { oneLine } from "../../core/text.ts";
import type { MediaBlock, TextBlock } from "../../core/transcript.ts";
import { fileBlock } from "../../core/transcript.ts";

export type Attachment = TextBlock | (Omit<MediaBlock, "hash"> & { bytes: Buffer });
type MediaKind = MediaBlock["type"];

const MAX_MEGABYTES = { image: 100, audio: 18, document: 18, text: 1 };
const DOWNLOAD_MS = 30_000;
const SNIFFED_BYTES = 64 * 1024;

/** By the extension that `file-type` gives for the content. */
const AUDIO_TYPES: Record<string, string> = {
  wav: "audio/wav",
  mp3: "audio/mpeg",
  ogg: "audio/ogg",
  oga: "audio/ogg",
  ogx: "audio/ogg",
  opus: "audio/ogg",
  flac: "audio/flac",
  m4a: "audio/mp4",
};

export function kindByExtension(name: string): MediaKind | "video" | undefined {
  if (/\.(png|jpe?g|gif|webp|bmp|tiff?)$/i.test(name)) return "image";
  if (/\.(wav|mp3|ogg|flac|m4a)$/i.test(name)) return "audio";
  if (/\.pdf$/i.test(name)) return "document";
  return /\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g)$/i.test(name) ? "video" : undefined;
}

function refuse(what: string, reason: string): UsageError {
  return new UsageError(`Cannot attach ${what}: ${reason}.`);
}

export function refuseVideo(what: string): UsageError {
  return refuse(what, "video is not supported. Attach still frames as images, or its sound as audio");
}

function checkSize(what: string, kind: keyof typeof MAX_MEGABYTES, bytes: number): void {
  if (bytes <= MAX_MEGABYTES[kind] * 1e6) return;
  const advice =
    kind === "text"
      ? "Name it without the @, or send it as a file block, and the model can search it"
      : "Send a smaller one";
  throw refuse(what, `it is larger than the limit of ${MAX_MEGABYTES[kind]} MB for ${kind}. ${advice}`);
}

/** Any failure to get the bytes is the user's to put right. */
async function reading<T>(what: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw refuse(what, `${messageOf((error as Error).cause ?? error)}. Check it, or leave it out`);
  }
}

/** The content decides. The name only says which complaint fits a file that is not what it claims to be. */
function isText(start: Buffer, name: string): boolean {
  return !isBinary(start) && start.subarray(0, 5).toString() !== "%PDF-" && !kindByExtension(name);
}

export function fromFile(path: string, name: string): Promise<Attachment> {
  return reading(name, async () => {
    const start = await buffer(createReadStream(path, { end: SNIFFED_BYTES - 1 }));
    const kind = isText(start, name) ? "text" : await kindOf(start, name, name);
    checkSize(name, kind, (await stat(path)).size);
    const bytes = await buffer(createReadStream(path));
    if (kind !== "text") return { ...(await toMedia(bytes, kind)), name };
    return fileBlock(name, decodeUserText(bytes).trimEnd());
  });
}

/** `data` is base64, bare or in a data URI. */
export function bytesOfData(data: string, what: string): Buffer {
  const base64 = data.replace(/^data:[^,]*;base64,/i, "");
  if (/[^\w+/=\s-]/.test(base64)) throw refuse(oneLine(what), "its data is not base64. Check it, or leave it out");
  return Buffer.from(base64, "base64");
}

export function fromData(data: string, expected: MediaKind, name = ""): Promise<Attachment> {
  const what = oneLine(name) || `the ${expected}`;
  return reading(what, async () => {
    const bytes = bytesOfData(data, what);
    if (!name) checkSize(what, expected, bytes.length);
    return fromBytes(bytes, expected, what, oneLine(name, 300));
  });
}

/** A document may also be a text, such as a CSV file. */
async function fromBytes(bytes: Buffer, expected: MediaKind, what: string, name: string): Promise<Attachment> {
  const kind = expected === "document" && isText(bytes, name) ? "text" : await kindOf(bytes, what, name);
  checkSize(what, kind, bytes.length);
  if (kind === "text") return fileBlock(name || "attachment", decodeUserText(bytes).trimEnd());
  return { ...(await toMedia(bytes, kind)), ...(name && { name }) };
}

export function isDataUri(address: string): boolean {
  return /^data:/i.test(address);
}

/** Downloaded once, so that later turns do not depend on the address. */
export function fromUrl(url: string, expected: MediaKind): Promise<Attachment> {
  if (isDataUri(url)) return fromData(url, expected);
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password) {
    throw refuse(`the ${expected}`, "its address must be a data URI, or an http or https URL with no user or password");
  }
  // The query may hold a signature, so it is neither shown nor stored.
  const name = oneLine(address.origin + address.pathname, 200);
  return reading(name, async () => {
    const response = await fetchVia(process.env, address, { signal: AbortSignal.timeout(DOWNLOAD_MS) });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Error(`the server answered ${response.status}`);
    }
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      checkSize(name, expected, (size += chunk.length));
      chunks.push(chunk);
    }
    return fromBytes(Buffer.concat(chunks), expected, name, name);
  });
}

async function sniff(bytes: Buffer): Promise<{ ext: string; mime: string } | undefined> {
  return (await import("file-type")).fileTypeFromBuffer(bytes).catch(() => undefined);
}

async function kindOf(start: Buffer, what: string, name = ""): Promise<MediaKind> {
  const found = await sniff(start);
  // Sound and video share the MP4 container, and many recorders do not mark which they wrote.
  if (found && (AUDIO_TYPES[found.ext] || (found.ext === "mp4" && /\.m4a$/i.test(name)))) return "audio";
  if (found?.ext === "pdf") return "document";
  const kind = /^(image|video)\//.exec(found?.mime ?? "")?.[1] ?? kindByExtension(name);
  if (kind === "video") throw refuseVideo(what);
  if (kind) return kind as MediaKind;
  throw refuse(
    what,
    `it is ${found?.mime ?? "of no known type"}. Attach an image (PNG, JPEG, GIF, WebP, BMP, TIFF), ` +
      "audio (WAV, MP3, Ogg, FLAC, M4A), a PDF or a text file in UTF-8",
  );
}

async function toMedia(bytes: Buffer, type: MediaKind): Promise<Exclude<Attachment, TextBlock>> {
  if (type === "image") return { type, ...(await fitImage(bytes)) };
  if (type === "document") {
    if ((await sniff(bytes))?.ext !== "pdf") throw new Error("it is not a PDF");
    return { type, mediaType: "application/pdf", bytes };
  }
  const mediaType = AUDIO_TYPES[(await sniff(bytes))?.ext.replace("mp4", "m4a") ?? ""];
  if (!mediaType) throw new Error("it is not WAV, MP3, Ogg, FLAC or M4A audio");
  return { type, mediaType, bytes };
}
