import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { codeOf } from "../../../core/errors.ts";
import { replaceFile } from "../../../core/host/files/replace-file.ts";

const FILE = "trace-cursor.json";
const count = z.int().nonnegative();

const cursorShape = z.object({
  /** The last event whose spans are in the file. */
  through: count,
  /** Where a new builder has to start reading to get there. */
  restartAfter: count,
  /** How much of the file those spans take. */
  written: count,
  /** How much of the file a collector has, or is not to get. */
  sent: count,
});

/** How far a session's trace has come. It moves only after the work is done, so a kill can skip nothing. */
type Cursor = z.output<typeof cursorShape>;

export const START: Cursor = { through: 0, restartAfter: 0, written: 0, sent: 0 };

export function readCursor(folder: string): Cursor {
  try {
    return cursorShape.parse(JSON.parse(readFileSync(join(folder, FILE), "utf8")));
  } catch (error) {
    // A power cut can leave the file empty. The trace is then made again from the events.
    if (codeOf(error) === "ENOENT" || error instanceof SyntaxError || error instanceof z.ZodError) return START;
    throw error;
  }
}

/** Synchronous, so that the writer and the sender cannot undo each other's part. */
export function moveCursor(folder: string, change: Partial<Cursor>): void {
  replaceFile(join(folder, FILE), JSON.stringify({ ...readCursor(folder), ...change }));
}
