// How a batch of events is written in one row. Neighbours are mostly of one call or script, so an event leaves out the
// fields that equal those of the event before it, and says which in `^`. This is a stored format.
import type { TimedEvent } from "../../events.ts";

/** A `null` stands where an event was dropped, so that the others keep their numbers. */
export type Batch = (TimedEvent | null)[];
type Fields = Record<string, unknown>;

/** Each has the bit of its index in `^`. */
const REPEATING = ["id", "parent", "name", "summary", "at"];

export function writeBatch(batch: Readonly<Batch>): string {
  const shortened = (batch as (Fields | null)[]).map((event, index, all) => {
    const before = all[index - 1];
    if (!event || !before) return event;
    const short: Fields = Object.assign({}, event);
    let bits = 0;
    REPEATING.forEach((field, bit): void => {
      if (event[field] === undefined || event[field] !== before[field]) return;
      short[field] = undefined;
      bits |= 1 << bit;
    });
    short["^"] = bits || undefined;
    return short;
  });
  return JSON.stringify(shortened);
}

export function readBatch(body: string): Batch {
  const batch = JSON.parse(body) as (Fields | null)[];
  for (const [index, stored] of batch.entries()) {
    if (typeof stored?.["^"] !== "number") continue;
    const { "^": bits, ...event } = stored;
    REPEATING.forEach((field, bit): void => {
      if ((bits as number) & (1 << bit)) event[field] = batch[index - 1]?.[field];
    });
    batch[index] = event;
  }
  return batch as Batch;
}
