// A client whose answer was lost sends the same script again, perhaps to a new process, and knows no handle. So each
// `execute_code` keeps a note in the home until it has answered, and a note that was left behind shows a retry.
import { readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { codeOf } from "../../core/errors.ts";
import { makePrivateFolder } from "../../core/host/paths.ts";
import type { McpCaller } from "./caller.ts";

/** After this long, the same script counts as new work. */
const KEPT_MS = 60 * 60_000;

const attemptSchema = z.object({
  /** A digest of the source and of who sent it. */
  script: z.string(),
  sessionId: z.string(),
  /** The script is stored under this idempotency key, if it gets that far. */
  key: z.uuid(),
  /** Its number in the session, once that is known. */
  input: z.int().optional(),
  /** The process that still works on the answer. */
  pid: z.int().positive().optional(),
});

export type Attempt = z.output<typeof attemptSchema>;

/** A pid can come again, as it does in a container, so this process goes by what it remembers. */
const keysInProgress = new Set<string>();

function isInProgress({ pid, key }: Attempt): boolean {
  if (pid === undefined) return false;
  if (pid === process.pid) return keysInProgress.has(key);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** Nothing for a note that has gone stale, or that another process is writing or removing. */
function readNote(file: string): Attempt[] {
  try {
    if (Date.now() - statSync(file).mtimeMs > KEPT_MS) rmSync(file);
    return [attemptSchema.parse(JSON.parse(readFileSync(file, "utf8")))];
  } catch {
    return [];
  }
}

/** The notes of one caller. An answer is still owed to them when someone else has seen the result. */
export class Unanswered {
  readonly #folder: string;

  constructor({ perdure, idOf }: Pick<McpCaller, "perdure" | "idOf">) {
    this.#folder = makePrivateFolder(join(perdure.home, "mcp-unanswered", idOf("")));
  }

  /** The attempts that nobody works on, and whose answers never reached their client. */
  lost(): Attempt[] {
    return readdirSync(this.#folder)
      .filter((name) => !name.endsWith(".new"))
      .flatMap((name) => readNote(join(this.#folder, name)))
      .filter((attempt) => !isInProgress(attempt));
  }

  hold(attempt: Attempt): void {
    keysInProgress.add(attempt.key);
    this.#write({ ...attempt, pid: process.pid });
  }

  /** The note stays, for a retry to find. */
  leave(attempt: Attempt): void {
    keysInProgress.delete(attempt.key);
    this.#write({ ...attempt, pid: undefined });
  }

  drop({ key }: Attempt): void {
    keysInProgress.delete(key);
    rmSync(join(this.#folder, key), { force: true });
  }

  /** The client has now heard of this script, by whichever tool. */
  answered(job: Pick<Attempt, "sessionId" | "input">): void {
    for (const attempt of this.lost())
      if (attempt.sessionId === job.sessionId && attempt.input === job.input) this.drop(attempt);
  }

  #write(attempt: Attempt): void {
    const file = join(this.#folder, attempt.key);
    writeFileSync(`${file}.new`, JSON.stringify(attempt), { mode: 0o600 });
    renameSync(`${file}.new`, file);
  }
}
