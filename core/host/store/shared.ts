// A record of a chain can leave its large values to records of their own, which equal values share. `readChain` puts them
// back, so a reader need not know. These are stored formats.
import type { Hash } from "../../json.ts";

export type Path = (string | number)[];

/** What such a record has besides its own fields. It holds `null` at each path. */
export interface Sharing {
  shared?: [path: Path, hash: Hash][];
}

export interface SharedValue {
  shared: unknown;
}

/** Below this many characters, a record of its own costs more than it saves. */
const SHARED_FROM = 1024;

export function isWorthSharing(value: unknown): boolean {
  return (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).length >= SHARED_FROM;
}

export function sharedBy(record: unknown): NonNullable<Sharing["shared"]> {
  return (record as Sharing | null)?.shared ?? [];
}

/** Makes a parsed record whole, in place. */
export async function withShared<Value>(
  record: Value,
  read: (hash: Hash) => Promise<SharedValue> | SharedValue,
): Promise<Value> {
  const places = sharedBy(record);
  if (places.length === 0) return record;
  const hashes = [...new Set(places.map(([, hash]) => hash))];
  const values = new Map(await Promise.all(hashes.map(async (hash) => [hash, (await read(hash)).shared] as const)));
  for (const [path, hash] of places) {
    // An imported record's path could otherwise lead into a prototype.
    const own = (from: unknown, key: Path[number]): Record<Path[number], unknown> => {
      if (typeof from === "object" && from !== null && Object.hasOwn(from, key)) return from as never;
      throw new Error(`A record has no place for its shared value ${hash}.`);
    };
    const parent = path.slice(0, -1).reduce<unknown>((from, key) => own(from, key)[key], record);
    own(parent, path.at(-1) ?? "")[path.at(-1)!] = values.get(hash);
  }
  delete (record as Sharing).shared;
  return record;
}
