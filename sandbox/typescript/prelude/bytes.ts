import { borrow } from "./host.ts";

const CHUNK = 8192;

function toLatin1(bytes: Uint8Array): string {
  let text = "";
  for (let start = 0; start < bytes.length; start += CHUNK) {
    text += String.fromCharCode.apply(null, bytes.subarray(start, start + CHUNK) as unknown as number[]);
  }
  return text;
}

function viewOf(data: ArrayBufferView | ArrayBufferLike): Uint8Array {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

export const isUtf8 = (encoding: string): boolean => /^utf-?8$/i.test(encoding);

/** The part of Node's `Buffer` that converts between text and bytes. */
class Bytes extends Uint8Array {
  override toString(encoding = "utf8", start?: number, end?: number): string {
    return borrow("recode", toLatin1(this.subarray(start, end)), "latin1", encoding);
  }

  equals(other: Uint8Array): boolean {
    return this.length === other.length && this.every((byte, index) => byte === other[index]);
  }
}

function encode(text: string, encoding = "utf8"): Bytes {
  const latin1 = isUtf8(encoding)
    ? unescape(encodeURIComponent(text.toWellFormed()))
    : borrow("recode", text, encoding, "latin1");
  const bytes = new Bytes(latin1.length);
  for (let index = 0; index < latin1.length; index++) bytes[index] = latin1.charCodeAt(index);
  return bytes;
}

export function bytesFrom(data: string | ArrayBuffer | ArrayLike<number>, encoding?: string): Bytes {
  return typeof data === "string" ? encode(data, encoding) : new Bytes(data as ArrayBuffer);
}

export const Buffer: object = Object.assign(Bytes, {
  from: bytesFrom,
  alloc: (size: number) => new Bytes(size),
  isBuffer: (value: unknown) => value instanceof Bytes,
  byteLength: (data: string | Uint8Array, encoding?: string) => bytesFrom(data, encoding).length,
  concat(parts: Uint8Array[]): Bytes {
    const all = new Bytes(parts.reduce((sum, part) => sum + part.length, 0));
    let offset = 0;
    for (const part of parts) {
      all.set(part, offset);
      offset += part.length;
    }
    return all;
  },
});

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text: unknown = ""): Uint8Array {
    return new Uint8Array(encode(String(text)).buffer);
  }
}

export class TextDecoder {
  readonly encoding: string;
  readonly #options: { fatal?: boolean; ignoreBOM?: boolean };

  constructor(label = "utf-8", options = {}) {
    this.encoding = label;
    this.#options = options;
  }

  decode(data: ArrayBufferView | ArrayBufferLike = new Uint8Array()): string {
    return borrow("decode", toLatin1(viewOf(data)), this.encoding, this.#options);
  }
}

export const atob = (text: unknown): string => borrow("atob", String(text));
export const btoa = (text: unknown): string => borrow("btoa", String(text));
