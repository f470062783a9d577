import { Buffer } from "buffer/index.js";
import { borrow } from "./host.ts";
import { requireHonoured, script } from "./options.ts";

const CHUNK = 8192;

/** Many times faster than `Buffer`'s own. */
export function toLatin1(bytes: Uint8Array): string {
  let text = "";
  for (let start = 0; start < bytes.length; start += CHUNK) {
    text += String.fromCharCode.apply(null, bytes.subarray(start, start + CHUNK) as unknown as number[]);
  }
  return text;
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text: unknown = ""): Uint8Array {
    return new Uint8Array(Buffer.from(String(text)));
  }
}

export class TextDecoder {
  readonly encoding: string;
  readonly #options: { fatal?: boolean; ignoreBOM?: boolean };

  constructor(label = "utf-8", options = {}) {
    this.encoding = label;
    this.#options = options;
  }

  decode(data: ArrayBufferView | ArrayBufferLike = new Uint8Array(), options: object = {}): string {
    requireHonoured("TextDecoder.decode", options, { stream: [false] });
    const bytes = ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);
    return borrow("decode", toLatin1(bytes), this.encoding, this.#options, script.isFormat1);
  }
}

export const atob = (text: unknown): string => borrow("atob", String(text));
export const btoa = (text: unknown): string => borrow("btoa", String(text));
