import { StoreError } from "../../core/host/store/database.ts";

/** This worker cannot do the work right, and another of its queue can. */
export class NeedsAnotherWorker extends Error {
  override name = "NeedsAnotherWorker";

  static forFiles(missing: string): NeedsAnotherWorker {
    return new NeedsAnotherWorker(
      `This needs a worker that has ${missing}. Start one, or bring the files here. ` +
        "If they are lost, cancel the session, and export and import it to go on without them.",
    );
  }

  static forTool(name: string): NeedsAnotherWorker {
    return new NeedsAnotherWorker(
      `This needs a worker that has the tool ${name}, as another on its queue does. Finish the deploy, or cancel the turn.`,
    );
  }
}

/** Such an error never becomes the failure of a call or a turn: nothing is committed, and the activity is tried again. */
export function isWorkerFault(error: unknown): boolean {
  return error instanceof StoreError || error instanceof NeedsAnotherWorker;
}
