import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import type { Server } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, describe, test } from "@jest/globals";

const folders: string[] = [];
/** Run after the test file, while its folders are still there. */
export const finalizers: (() => unknown)[] = [];
afterAll(async () => {
  for (const finalize of finalizers) await finalize();
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** A folder holding `files`, removed after the test file. */
export function tempFolder(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-")));
  folders.push(folder);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** Waits for `probe` to give something truthy, and returns it. */
export async function until<T>(probe: () => T | Promise<T>, what = probe.toString(), timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  // Some probes start a process, so a long wait asks less often.
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs + 5, 100)) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${what}`);
    await delay(pauseMs);
  }
}

/** Also ends the connections that are open. */
export function stopServer(server: Server) {
  const stopped = new Promise((resolve) => server.close(resolve));
  server.closeAllConnections();
  return stopped;
}

/** Says why tests did not run. It leaves a skipped test in their place, because Jest fails a file that has none. */
export function skipped(title: string, reason: string) {
  process.stderr.write(`Skipped "${title}": ${reason}.\n`);
  // oxlint-disable-next-line jest/expect-expect, jest/no-disabled-tests
  test.skip(`${title} (${reason})`, () => {});
}

export const CORPORA = process.env.PERDURE_CORPORA ?? "";

/** `describe` for tests that read the public data in PERDURE_CORPORA. `body` runs only if it is set. */
export function describeWithCorpora(title: string, body: () => void) {
  if (CORPORA) return describe(title, body);
  skipped(title, "PERDURE_CORPORA is not set");
}
