import { randomUUID } from "node:crypto";
import { existsSync, linkSync, rmSync, writeFileSync } from "node:fs";
import { codeOf } from "../../errors.ts";

/** Makes a private file unless it exists. A link never replaces a file, so processes that race agree on one content. */
export function createOnce(file: string, content: string): void {
  if (existsSync(file)) return;
  const staged = `${file}.${randomUUID()}`;
  writeFileSync(staged, content, { mode: 0o600, flush: true });
  try {
    linkSync(staged, file);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(staged);
  }
}
