import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { UsageError } from "../../errors.ts";
import type { Environment } from "../paths.ts";
import { StoreError } from "../store/database.ts";

export const KEY_VARIABLE = "PERDURE_ENCRYPTION_KEY";

const MIN_KEY_LENGTH = 32;
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SEALED_TEXT = /^sealed:([0-9a-f]{8}):/;

/** Something is sealed with a key that this process lacks. It is a fault of the store, so work waits and is not failed. */
export class MissingKey extends StoreError {
  readonly keyId: string;

  constructor(keyId: string, message: string) {
    super(message);
    this.keyId = keyId;
  }
}

/** One key. Its id is derived from it, and gives nothing of it away. */
export class Key {
  readonly id: string;
  readonly #cipherKey: Buffer;
  readonly #nonceKey: Buffer;

  constructor(secret: string) {
    const derived = Buffer.from(hkdfSync("sha256", secret, "", "perdure", 68));
    this.#cipherKey = derived.subarray(0, 32);
    this.#nonceKey = derived.subarray(32, 64);
    this.id = derived.subarray(64).toString("hex");
  }

  seal(clear: Uint8Array, nonce: Buffer = randomBytes(NONCE_BYTES)): Buffer {
    const cipher = createCipheriv(CIPHER, this.#cipherKey, nonce);
    return Buffer.concat([nonce, cipher.update(clear), cipher.final(), cipher.getAuthTag()]);
  }

  open(sealed: Uint8Array): Buffer {
    try {
      const decipher = createDecipheriv(CIPHER, this.#cipherKey, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      }).setAuthTag(sealed.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch (error) {
      const message = `Data that was sealed with the key ${this.id} has been changed or damaged. Restore it from a backup.`;
      throw new StoreError(message, { cause: error });
    }
  }

  sealText(text: string, nonce?: Buffer): string {
    return `sealed:${this.id}:${this.seal(Buffer.from(text), nonce).toString("base64")}`;
  }

  /** Equal texts give equal results, so a query can look for one. The nonce comes from the text, so no two texts share it. */
  sealAlike(text: string): string {
    return this.sealText(text, createHmac("sha256", this.#nonceKey).update(text).digest().subarray(0, NONCE_BYTES));
  }
}

/** The first key seals, and all of them open. With none, encryption is off. */
export class Keyring {
  readonly keys: readonly Key[];

  constructor(keys: readonly Key[]) {
    this.keys = keys;
  }

  get current(): Key | undefined {
    return this.keys[0];
  }

  get ids(): string[] {
    return this.keys.map((key) => key.id);
  }

  /** `what` names the sealed thing, for the error. */
  find(id: string, what: string): Key {
    const key = this.keys.find((each) => each.id === id);
    if (key) return key;
    const state = this.keys.length === 0 ? "is not set" : `holds only ${this.ids.join(", ")}`;
    const message = `${what} is sealed with the key ${id}, and ${KEY_VARIABLE} ${state}. Nothing is lost: add that key to it, and start again.`;
    throw new MissingKey(id, message);
  }

  /** Text that is not sealed is returned as it is. */
  openText(text: string, what: string): string {
    const [prefix, id] = SEALED_TEXT.exec(text) ?? [];
    if (prefix === undefined || id === undefined) return text;
    return this.find(id, what)
      .open(Buffer.from(text.slice(prefix.length), "base64"))
      .toString();
  }
}

export function keyringOf(env: Environment): Keyring {
  const secrets = (env[KEY_VARIABLE] ?? "").split(/[\s,]+/).filter(Boolean);
  if (secrets.every((secret) => secret.length >= MIN_KEY_LENGTH))
    return new Keyring([...new Set(secrets)].map((secret) => new Key(secret)));
  throw new UsageError(
    `Each key in ${KEY_VARIABLE} must be at least ${MIN_KEY_LENGTH} random characters, with commas between keys. Make one with "openssl rand -base64 32".`,
  );
}
