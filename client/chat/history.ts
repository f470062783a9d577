import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { sessionFolder } from "../../core/host/paths.ts";
import { printable } from "../../core/text.ts";

const RECALLED_ENTRIES = 1000;
const MAX_ENTRY_LENGTH = 10_000;

/**
 * What was typed, for the Up key. It lies in each session's folder, so deleting a session deletes it. It is a
 * convenience, so no fault of its files stops a chat.
 */
export class History {
  readonly #home: string;
  #unsaved = "";

  constructor(home: string) {
    this.#home = home;
  }

  /** Takes the sessions, and gives the lines, oldest first. */
  load(sessionIds: string[]): string[] {
    return sessionIds
      .flatMap((id) => attempt(() => readFileSync(this.#fileOf(id), "utf8").split("\n").filter(Boolean)) ?? [])
      .slice(-RECALLED_ENTRIES)
      .flatMap((entry) => attempt(() => printable(z.string().parse(JSON.parse(entry)))) ?? []);
  }

  add(line: string): void {
    if (line.length <= MAX_ENTRY_LENGTH) this.#unsaved += `${JSON.stringify(line)}\n`;
  }

  /** Lines that were typed before there was a session wait for one. */
  save(sessionId: string | undefined): void {
    if (sessionId === undefined || !this.#unsaved) return;
    attempt((): void => {
      appendFileSync(this.#fileOf(sessionId), this.#unsaved, { mode: 0o600 });
      this.#unsaved = "";
    });
  }

  #fileOf(sessionId: string): string {
    return join(sessionFolder(this.#home, sessionId), "typed.jsonl");
  }
}

function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
