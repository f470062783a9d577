import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createOnce } from "../../core/host/files/create-once.ts";
import { makePrivateFolder, sessionFolder } from "../../core/host/paths.ts";
import { replaceFile } from "../../core/host/files/replace-file.ts";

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
    replaceFile(join(makePrivateFolder(this.#folder), name), JSON.stringify(value));
  }

  /** The first writer wins. Returns what it wrote. */
  writeOnce<Value>(name: string, value: Value): Value {
    createOnce(join(makePrivateFolder(this.#folder), name), JSON.stringify(value));
    return this.read<Value>(name) ?? value;
  }
}
