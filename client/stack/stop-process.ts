import { setTimeout as delay } from "node:timers/promises";
import { codeOf } from "../../core/errors.ts";
import { isAlive, type ProcessIdentity } from "../../core/host/processes/identity.ts";

export const POLL_MS = 25;

/** How long a stopping worker waits for calls in flight. */
export const DRAIN_SECONDS = 15;

/** How long each process may take to end by itself. The worker's time covers its drain, and the keeper's both children's. */
export const GRACE_MS = { worker: 20_000, server: 5000, keeper: 30_000 } as const;

function send(target: ProcessIdentity, signal: NodeJS.Signals): void {
  try {
    if (isAlive(target)) process.kill(target.pid, signal);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") throw error;
  }
}

/** Asks a process to end, kills it after `graceMs`, and returns when it is gone. */
export async function stopProcess(target: ProcessIdentity | undefined, graceMs: number): Promise<void> {
  if (!target) return;
  const deadline = Date.now() + graceMs;
  send(target, "SIGTERM");
  send(target, "SIGCONT");
  while (isAlive(target)) {
    if (Date.now() >= deadline) send(target, "SIGKILL");
    await delay(POLL_MS);
  }
}
