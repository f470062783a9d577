import { randomUUID } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";

/** Writes a private file, so that readers see the old content or the new, never a part. A power cut can leave it empty. */
export function replaceFile(file: string, content: string): void {
  const staged = `${file}.${randomUUID()}`;
  try {
    writeFileSync(staged, content, { mode: 0o600 });
    renameSync(staged, file);
  } catch (error) {
    rmSync(staged, { force: true });
    throw error;
  }
}
