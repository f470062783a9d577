// Runs a stack for as long as the process that forked it stays connected, and then removes it with all that it left.
// It is a process of its own, so that it still does so when that process crashes or is killed.
// Its argument is a folder that holds only homes. PERDURE_HOME is the one of them that gets the stack.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describeError } from "../../core/errors.ts";
import { listFolder } from "../../core/host/files/look.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import type { ProcessIdentity } from "../../core/host/processes/identity.ts";
import { stopProcesses } from "../../core/host/processes/index.ts";
import { ensureStack, stopStack } from "./index.ts";
import { readState } from "./state.ts";
import { stopProcess } from "./stop-process.ts";

/** Nothing that a worker would drain is wanted any more. */
const GRACE_MS = 1000;

const folder = process.argv[2]!;
const programs: ProcessIdentity[] = [];
process.on("message", (program: ProcessIdentity) => programs.push(program));
const released = new Promise((resolve): void => {
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, resolve);
  if (!process.connected) resolve(undefined);
});

async function stopStackIn(home: string): Promise<void> {
  const state = readState(home);
  await Promise.all([stopStack({ PERDURE_HOME: home }), stopProcess(state?.worker, GRACE_MS)]);
}

/** Sessions' commands are made to outlive their worker. */
async function stopCommandsIn(home: string): Promise<void> {
  for (const id of listFolder(sessionFolder(home, ""))) await stopProcesses(sessionFolder(home, id));
}

const report = await ensureStack(process.env).catch((error: unknown) => ({ error: describeError(error) }));
// With a callback, a channel that has closed meanwhile is no fault.
process.send?.(report, () => {});
await released;
await Promise.allSettled(programs.map((program) => stopProcess(program, GRACE_MS)));
const homes = listFolder(folder).map((name) => join(folder, name));
await Promise.allSettled(homes.map(stopStackIn));
await Promise.allSettled(homes.map(stopCommandsIn));
rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
process.exit(0);
