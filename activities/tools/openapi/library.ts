import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LRUCache } from "lru-cache";
import { type ApiDocument, readDocument, type Source } from "./document.ts";

const KEPT_DOCUMENTS = 32;
/** How long a fetched document is used before its server is asked again. */
const FRESH_MS = 60_000;

interface Entry {
  document: ApiDocument;
  isFresh(): boolean;
}

/** Changes whenever one of the files does. */
function stampOf(paths: string[]): string {
  const stamp = (path: string): string => {
    try {
      const { ino, size, mtimeMs, ctimeMs } = statSync(path);
      return [ino, size, mtimeMs, ctimeMs].join();
    } catch {
      return "";
    }
  };
  return paths.map(stamp).join(" ");
}

/** A worker's documents. One that is unchanged stays the same object, so that all which is made from it is made once. */
export class Library {
  readonly #entries = new LRUCache<string, Entry>({ max: KEPT_DOCUMENTS });
  readonly #loading = new Map<string, Promise<ApiDocument>>();

  /** `key` is a file's path, or stands for a URL and whatever is sent to it. */
  async get(key: string, open: () => Promise<Source> | Source): Promise<ApiDocument> {
    const known = this.#entries.get(key);
    if (known?.isFresh()) return known.document;
    if (!this.#loading.has(key)) {
      this.#loading.set(
        key,
        this.#load(key, open).finally(() => this.#loading.delete(key)),
      );
    }
    return this.#loading.get(key)!;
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
