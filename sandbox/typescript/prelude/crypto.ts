import { Buffer } from "buffer/index.js";
import type { Piece } from "../assist.ts";
import { toLatin1 } from "./bytes.ts";
import { borrow } from "./host.ts";
import { randomFunctions } from "./random.ts";

function pieceOf(data: unknown, encoding: BufferEncoding = "utf8"): Piece {
  if (typeof data === "string") return [data, encoding];
  if (!ArrayBuffer.isView(data))
    throw new TypeError("A hash takes text or bytes. Write `JSON.stringify(value)` for other data.");
  return [toLatin1(new Uint8Array(data.buffer, data.byteOffset, data.byteLength)), "latin1"];
}

/** Collects its data, which Node then hashes in one go. */
class Hash {
  readonly #algorithm: string;
  readonly #key: Piece | null;
  readonly #pieces: Piece[] = [];

  constructor(algorithm: string, key: Piece | null) {
    this.#algorithm = algorithm;
    this.#key = key;
  }

  update(data: unknown, encoding?: BufferEncoding): this {
    this.#pieces.push(pieceOf(data, encoding));
    return this;
  }

  digest(encoding?: string): string | Buffer {
    const bytes = Buffer.from(borrow("digest", this.#algorithm, this.#key, this.#pieces), "hex");
    if (encoding !== "base64url") return encoding ? bytes.toString(encoding) : bytes;
    return bytes.toString("base64").replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  }
}

export const crypto: object = {
  ...randomFunctions,
  createHash: (algorithm: string) => new Hash(algorithm, null),
  createHmac: (algorithm: string, key: unknown) => new Hash(algorithm, pieceOf(key)),
};
