import type { default as createSharp, Sharp } from "sharp";
import { messageOf } from "../../errors.ts";

/** Every provider takes this, however many images a request holds. So an image never has to change once it is sent. */
const MAX_SIDE = 2000;
/** 5 MB as base64. */
const MAX_BYTES = 3_750_000;
const MAX_PIXELS = 16_384 * 16_384;
const DRAWING_SECONDS = 30;

const READABLE = new Set(["png", "jpeg", "gif", "webp", "tiff"]);

interface FittedImage {
  mediaType: "image/png" | "image/jpeg";
  bytes: Buffer;
}

/**
 * A PNG or JPEG within every provider's limits. One that is so already comes back unchanged.
 * Throws, with the reason, when the bytes are not a whole image.
 */
export async function fitImage(bytes: Buffer): Promise<FittedImage> {
  const sharp = await loadSharp();
  try {
    const image = await open(bytes, sharp);
    const { format, width, height, orientation = 1, space } = await image.metadata();
    const fits = Math.max(width, height) <= MAX_SIDE && bytes.length <= MAX_BYTES && orientation === 1;
    if (fits && (format === "png" || format === "jpeg") && space !== "cmyk") {
      // The file may be damaged past its header, which only decoding it shows.
      await image.raw().toBuffer();
      return { mediaType: `image/${format}`, bytes };
    }
    const scaled = image.autoOrient().resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true });
    const lossless = format === "jpeg" ? undefined : await scaled.clone().png().toBuffer();
    if (lossless && lossless.length <= MAX_BYTES) return { mediaType: "image/png", bytes: lossless };
    return { mediaType: "image/jpeg", bytes: await scaled.flatten({ background: "white" }).jpeg().toBuffer() };
  } catch (error) {
    throw unreadable(error);
  }
}

/** An SVG as a PNG on white, as a browser shows it. Drawn from bytes, it can refer to no other file. */
export async function drawSvg(bytes: Buffer): Promise<Buffer> {
  const sharp = await loadSharp();
  try {
    const image = sharp(bytes, { limitInputPixels: MAX_PIXELS });
    const scaled = image.resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true });
    return await scaled.flatten({ background: "white" }).timeout({ seconds: DRAWING_SECONDS }).png().toBuffer();
  } catch (error) {
    throw unreadable(error);
  }
}

function unreadable(error: unknown): Error {
  return new Error(`it is not a readable image (${messageOf(error).split("\n")[0]?.replace(/:\s*$/, "")})`);
}

async function loadSharp(): Promise<typeof createSharp> {
  const loaded = await import("sharp").catch(() => {
    throw new Error(`the image library does not load on Node ${process.version}. Run "perdure doctor"`);
  });
  return loaded.default;
}

async function open(bytes: Buffer, sharp: typeof createSharp): Promise<Sharp> {
  const { fileTypeFromBuffer } = await import("file-type");
  const type = (await fileTypeFromBuffer(bytes))?.mime.replace(/^image\/(a(?=png))?/, "");
  if (type === "bmp") {
    const { data, width, height } = (await import("bmp-ts")).decode(bytes, { toRGBA: true });
    // Most BMPs leave the fourth byte at zero, which must not make them transparent.
    return sharp(data, { raw: { width, height, channels: 4 } }).removeAlpha();
  }
  if (!type || !READABLE.has(type)) throw new Error("only PNG, JPEG, GIF, WebP, BMP and TIFF are supported");
  return sharp(bytes, { failOn: "error", limitInputPixels: MAX_PIXELS });
}
