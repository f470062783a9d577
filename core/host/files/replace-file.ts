import { randomUUID } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";

/** Writes a file, by default a private one, so that readers see the old content or the new, never a part. A power cut can leave it empty. */
export function replaceFile(file: string, content: string | Uint8Array, mode: number = 0o600): void {
  const staged = `${file}.${randomUUID()}`;
  try {
    writeFileSync(staged, content, { mode });
    renameSync(staged, file);
  } catch (error) {
    rmSync(staged, { force: true });
    throw error;
  }
}
