import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, realpathSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { type ErrorInfo, UnavailableError } from "../../core/errors.ts";
import { pickVariables } from "../../core/host/environment/variables.ts";
import { builtFile, type Environment, makePrivateFolder, storeFile } from "../../core/host/paths.ts";
import { identify } from "../../core/host/processes/identity.ts";
import { checkOptions } from "../../core/options.ts";

export interface TestStackOptions {
  /** Variables for the stack and all its hosts, such as a scripted model's, or `PERDURE_STORE`. */
  env?: Environment;
}

export interface TestStack extends AsyncDisposable {
  /** For `connect`, `startWorker` and the commands. */
  readonly env: Environment;
  /** The environment of another machine: an empty home, with the stack's Temporal server and store. */
  newHost(): Environment;
  /** Runs a program on a new host, and ends it with the stack. `options.env` adds to the host's variables. */
  spawn(command: string, args?: string[], options?: SpawnOptions): ChildProcess;
  /** Ends the stack's processes and its sessions' commands, and removes every home. */
  close(): Promise<void>;
}

type Report = { temporalAddress: string } | { error: ErrorInfo };

/** These would lead a test to a real home, store, server or collector. */
const OF_ANOTHER_SET_UP = /^(PERDURE|TEMPORAL|OTEL)_/;

/** A Temporal server, a worker and a store in a temporary folder. All of it goes with `close`, or else with this process. */
export async function startTestStack(options: TestStackOptions = {}): Promise<TestStack> {
  checkOptions({ env: z.unknown() }, options);
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-test-")));
  const home = makePrivateFolder(join(folder, "home"));
  const env: Environment = {
    ...pickVariables(process.env, (name) => !OF_ANOTHER_SET_UP.test(name)),
    PERDURE_PERSONAL_INSTRUCTIONS: "false",
    // Hosts with separate homes need a key in common.
    PERDURE_ENCRYPTION_KEY: randomBytes(32).toString("hex"),
    ...options.env,
    PERDURE_HOME: home,
  };
  // Detached, so that a Ctrl-C or a kill of the test's process group leaves it time to clean up.
  const janitor = spawn(process.execPath, [builtFile("client/stack/janitor.js"), folder], {
    env,
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const exited = once(janitor, "exit");
  const close = async (): Promise<void> => {
    janitor.ref();
    if (janitor.connected) janitor.disconnect();
    await exited;
  };

  const [report] = (await Promise.race([once(janitor, "message"), exited.then(() => [])])) as [Report?];
  if (!report || "error" in report) {
    await close();
    // The rest of such a message points to logs that are gone by now.
    const cause = report?.error.message.replace(/\nRun "perdure doctor".*/, "") ?? "Its process ended.";
    throw new UnavailableError(`The test stack did not start. ${cause}`);
  }
  // A test that forgets to close the stack must still be able to end.
  janitor.unref();
  janitor.channel?.unref();

  const newHost = (): Environment => {
    const hostHome = mkdtempSync(join(folder, "host-"));
    if (!env.PERDURE_STORE) symlinkSync(storeFile(home), storeFile(hostHome));
    return { ...env, PERDURE_HOME: hostHome, TEMPORAL_ADDRESS: report.temporalAddress };
  };
  return {
    env,
    newHost,
    spawn(command, args = [], spawnOptions = {}): ChildProcess {
      const child = spawn(command, args, { ...spawnOptions, env: { ...newHost(), ...spawnOptions.env } });
      const identity = child.pid === undefined ? undefined : identify(child.pid);
      if (identity) janitor.send(identity);
      return child;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
