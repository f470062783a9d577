import { setImmediate as yieldTurn } from "node:timers/promises";
import { releaseEnvironment } from "../core/host/environment/release.ts";
import { listFolder } from "../core/host/files/look.ts";
import type { Logger } from "../core/host/logger.ts";
import { sessionFolder } from "../core/host/paths.ts";
import type { Store } from "../core/host/store/index.ts";
import type { Session } from "../core/session.ts";

const SWEEP_MS = 3_600_000;

interface EnvironmentCleaner {
  committed(session: Session): void;
  close(): Promise<void>;
}

/** Removes a turn's keys from the disk when it ends. A sweep finds those that had to stay longer, or that a kill left. */
export function cleanEnvironments(store: Store, home: string, log: Logger): EnvironmentCleaner {
  let closed = false;
  const pending = new Set<Promise<void>>();
  const inBackground = (work: Promise<void>): void => {
    const done: Promise<void> = work.finally(() => pending.delete(done));
    pending.add(done);
  };
  const complain = (error: unknown): void => log.warn({ err: error }, "A saved environment could not be removed");
  const release = (id: string): Promise<void> => releaseEnvironment(store, home, id).catch(complain);
  const sweep = async (): Promise<void> => {
    for (const id of listFolder(sessionFolder(home, ""))) {
      await yieldTurn();
      if (closed) return;
      await release(id);
    }
  };

  const startSweep = (): void => inBackground(sweep().catch(complain));
  const timer = setInterval(startSweep, SWEEP_MS).unref();
  startSweep();
  return {
    committed({ id, checkpoint }): void {
      if (checkpoint.state !== "running") inBackground(release(id));
    },
    async close(): Promise<void> {
      closed = true;
      clearInterval(timer);
      await Promise.all(pending);
    },
  };
}
