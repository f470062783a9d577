import { z } from "zod";
import type { Json } from "./json.ts";

export const eventName: z.ZodString = z.string().min(1).max(200);

const MAX_VALUE_BYTES = 1024 * 1024;

/** What a script's `wait_for_event` waits for. */
interface OutsideEvent {
  name: string;
  value?: Json;
  /** Of the events with one name and one key, only the first counts. */
  key?: string;
}

export const outsideEvent: z.ZodType<OutsideEvent> = z.strictObject({
  name: eventName,
  value: z
    .json()
    .refine(
      (value) => new TextEncoder().encode(JSON.stringify(value)).length <= MAX_VALUE_BYTES,
      "it is over the limit of 1 MB. Put the data in a file, and send its path",
    )
    .optional(),
  key: z.string().min(1).max(255).optional(),
});
