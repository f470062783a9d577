import { appendFileSync, renameSync, statSync } from "node:fs";

const MAX_BYTES = 10 * 1024 * 1024;

export interface LogFile {
  write(line: string): void;
}

/** A log of at most `maxBytes`, with the part before it in `PATH.1`. A line is never split between the two. */
export function logFile(path: string, maxBytes: number = MAX_BYTES): LogFile {
  return {
    write(line) {
      try {
        const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
        if (size > 0 && size + Buffer.byteLength(line) > maxBytes) renameSync(path, `${path}.1`);
        appendFileSync(path, line, { mode: 0o600 });
      } catch {
        // A full disk or a deleted folder costs the line, and must not cost the stack.
      }
    },
  };
}
