import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../errors.ts";
import { builtFile } from "../paths.ts";
import { StoreError } from "./database.ts";

/**
 * Rewrites a SQLite file and empties its log, so that no byte of a deleted row is left. `secure_delete` is not enough:
 * it misses the copies that rows leave when they move between pages. It runs in a thread, as it can take seconds.
 */
export async function vacuum(path: string): Promise<void> {
  try {
    await once(new Worker(builtFile("core/host/store/vacuum-thread.js"), { workerData: path, execArgv: [] }), "exit");
  } catch (error) {
    const problem = `What was deleted may still be in the bytes of ${path}: ${messageOf(error)}`;
    throw new StoreError(`${problem}. Fix that, and run "perdure gc".`, { cause: error });
  }
}
