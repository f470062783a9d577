import { spawn } from "node:child_process";
import { once } from "node:events";
import { ROOT } from "./files.js";

/** A failure of set-up whose message says all there is to say. */
export class SetupError extends Error {}

/** Runs a program with all its output on standard error. A signal ends the program first, and then this process. */
export async function runStep(what, program, args, env = {}) {
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, ...env }, stdio: ["ignore", 2, 2] });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  let received;
  const forward = (signal) => child.kill((received = signal));
  for (const signal of signals) process.on(signal, forward);
  const [code] = await once(child, "exit").catch((error) => [console.error(error.message)]);
  for (const signal of signals) process.off(signal, forward);
  if (received) process.kill(process.pid, received);
  if (code !== 0) throw new SetupError(`${what} failed. Fix the cause shown above, and run the command again.`);
}

export function exitOnSetupError(error) {
  console.error(error instanceof SetupError ? error.message : error);
  process.exit(1);
}
