import { randomUUID } from "node:crypto";
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../core/errors.ts";
import { makePrivateFolder, sessionFolder } from "../../core/host/paths.ts";

/** Notes on a session's snapshots that no step can carry, kept as files on its host. Each appears whole or not at all. */
export class Notebook {
  readonly #folder: string;

  constructor(home: string, sessionId: string) {
    this.#folder = join(sessionFolder(home, sessionId), "snapshots");
  }

  read<Value>(name: string): Value | undefined {
    const file = join(this.#folder, name);
    // A power cut can leave one empty.
    const text = existsSync(file) ? readFileSync(file, "utf8") : "";
    return text === "" ? undefined : (JSON.parse(text) as Value);
  }

  write(name: string, value: unknown): void {
    renameSync(this.#stage(value), join(this.#folder, name));
  }

  /** The first writer wins. Returns what it wrote. */
  writeOnce<Value>(name: string, value: Value): Value {
    const staged = this.#stage(value);
    try {
      linkSync(staged, join(this.#folder, name));
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    } finally {
      rmSync(staged);
    }
    return this.read<Value>(name) ?? value;
  }

  #stage(value: unknown): string {
    const staged = join(makePrivateFolder(this.#folder), randomUUID());
    writeFileSync(staged, JSON.stringify(value));
    return staged;
  }
}
