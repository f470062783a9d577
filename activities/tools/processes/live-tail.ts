import { stripVTControlCharacters } from "node:util";
import { type Offsets, processFolder, type ProcessRef } from "../../../core/host/processes/records.ts";
import { shorten, tailOf } from "../../../core/text.ts";
import type { CallContext } from "../../engine/tool.ts";
import { readSpool, spooledBytes } from "./spool.ts";

const SHOWN_LINES = 6;
const LINE_LENGTH = 200;
const READ_BYTES = 4096;
const SHORTEST_PAUSE_MS = 500;
/** Each look may add an event to the log. Pausing for this share of the time so far keeps a whole day under 1,000. */
const PAUSE_SHARE = 1 / 120;

/** The last lines of some output as a terminal would leave them: a progress bar shows only its latest state. */
function lastLines(output: string): string {
  return stripVTControlCharacters(output)
    .split("\n")
    .map((line) => line.trimEnd().split("\r").at(-1) ?? "")
    .filter(Boolean)
    .slice(-SHOWN_LINES)
    .map((line) => shorten(line, LINE_LENGTH))
    .join("\n");
}

/** Shows people the end of a command's output for as long as `wait` lasts. It moves no cursor. */
export async function showingTail<T>(
  ref: ProcessRef,
  { showOutput, log }: Pick<CallContext, "showOutput" | "log">,
  wait: () => Promise<T>,
): Promise<T> {
  const [folder, since] = [processFolder(ref), Date.now()];
  const seen: Offsets = { stdout: 0, stderr: 0 };
  let [output, shown] = ["", ""];
  let written: Promise<unknown> = Promise.resolve();

  const look = async (): Promise<void> => {
    for (const stream of ["stdout", "stderr"] as const) {
      const end = spooledBytes(folder, stream);
      const from = Math.max(seen[stream], end - READ_BYTES);
      const { text, next } = readSpool(folder, stream, from, end, true);
      // After a leap, the first bytes may be the rest of a character.
      output = tailOf(output + (from > seen[stream] ? text.replace(/^\ufffd*/, "\n") : text), 2 * READ_BYTES);
      seen[stream] = next;
    }
    const lines = lastLines(output);
    if (lines !== shown) await showOutput?.((shown = lines));
  };
  const tick = (): void => {
    written = written.then(look).catch((error: unknown) => log.warn({ err: error }, "Cannot read a command's output"));
    timer = setTimeout(tick, Math.max(SHORTEST_PAUSE_MS, (Date.now() - since) * PAUSE_SHARE));
  };
  let timer = setTimeout(tick, SHORTEST_PAUSE_MS);
  try {
    return await wait();
  } finally {
    clearTimeout(timer);
    await written;
  }
}
