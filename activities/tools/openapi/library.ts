import { fileURLToPath } from "node:url";
import { LRUCache } from "lru-cache";
import { SharedWork } from "../../../core/by-key.ts";
import { stampOf } from "../../../core/host/files/look.ts";
import { type ApiDocument, readDocument, type Source } from "./document.ts";

const KEPT_DOCUMENTS = 32;
/** How long a fetched document is used before its server is asked again. */
const FRESH_MS = 60_000;

interface Entry {
  document: ApiDocument;
  isFresh(): boolean;
}

/** A worker's documents. One that is unchanged stays the same object, so that all which is made from it is made once. */
export class Library {
  readonly #entries = new LRUCache<string, Entry>({ max: KEPT_DOCUMENTS });
  readonly #loading = new SharedWork<ApiDocument>();

  /** `key` is a file's path, or stands for a URL and whatever is sent to it. */
  async get(key: string, open: () => Promise<Source> | Source): Promise<ApiDocument> {
    const known = this.#entries.get(key);
    return known?.isFresh() ? known.document : this.#loading.run(key, () => this.#load(key, open));
  }

  async #load(key: string, open: () => Promise<Source> | Source): Promise<ApiDocument> {
    const stampBefore = stampOf([key]);
    const read = await readDocument(await open());
    const document =
      [...this.#entries.values()].find((entry) => entry.document.digest === read.digest)?.document ?? read;
    const parts = Object.keys(read.files).flatMap((href) =>
      /^file:\/\/\/(?!.*%2f)/i.test(href) ? [fileURLToPath(href)] : [],
    );
    const [stamp, until] = [stampOf(parts), Date.now() + FRESH_MS];
    const isFresh = read.address.startsWith("file:")
      ? (): boolean => stampOf([key]) === stampBefore && stampOf(parts) === stamp
      : (): boolean => Date.now() < until;
    this.#entries.set(key, { document, isFresh });
    return document;
  }
}
