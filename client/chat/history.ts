import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { printable } from "../../core/text.ts";

const KEPT_ENTRIES = 1000;
const MAX_ENTRY_LENGTH = 10_000;

const entrySchema = z.object({ workspace: z.string(), line: z.string() });

/** What was typed in a workspace, across chats. It is a convenience, so no fault of its file stops one. */
export class History {
  readonly #file: string;
  readonly #workspace: string;

  constructor(home: string, workspace: string) {
    this.#file = join(home, "chat-history.jsonl");
    this.#workspace = workspace;
  }

  /** Oldest first. */
  load(): string[] {
    const all = attempt(() => readFileSync(this.#file, "utf8").split("\n").filter(Boolean)) ?? [];
    const kept = all.slice(-KEPT_ENTRIES);
    if (all.length > 2 * KEPT_ENTRIES) attempt(() => writeFileSync(this.#file, `${kept.join("\n")}\n`));
    return kept.flatMap((text) => {
      const entry = attempt(() => entrySchema.parse(JSON.parse(text.trim())));
      return entry?.workspace === this.#workspace ? printable(entry.line) : [];
    });
  }

  add(line: string): void {
    if (line.length > MAX_ENTRY_LENGTH) return;
    const entry = JSON.stringify({ workspace: this.#workspace, line });
    attempt(() => appendFileSync(this.#file, `${entry}\n`, { mode: 0o600 }));
  }
}

function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
