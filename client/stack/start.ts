import { type ChildProcess, spawn } from "node:child_process";
import { chmodSync, closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import { builtFile, type Environment, homeOf, makePrivateFolder } from "../../core/host/paths.ts";
import { isAlive } from "../../core/host/processes/identity.ts";
import { withProfileAddress } from "../../core/host/temporal.ts";
import { stackEnvironment, wiringOf } from "./environment.ts";
import { currentBuildId, logFolder, readState, stackFolder, type StackState } from "./state.ts";
import { GRACE_MS, POLL_MS, stopProcess } from "./stop-process.ts";

const START_TIMEOUT_MS = 180_000;

/** People export the stack's own address for the `temporal` CLI. That does not ask for another server. */
function withoutOwnAddress(env: Environment, state: StackState): Environment {
  const isOwn = state.uiUrl && env.TEMPORAL_ADDRESS?.replace("localhost", "127.0.0.1") === state.temporalAddress;
  return isOwn ? { ...env, TEMPORAL_ADDRESS: undefined } : env;
}

function checkWiring(state: StackState, env: Environment): void {
  for (const [name, digest] of Object.entries(wiringOf(env))) {
    if (digest === (state.wiring[name] ?? "")) continue;
    throw new UsageError(
      `The stack of ${homeOf(env)} was started with another ${name} than this command has. ` +
        `Set it as before, stop the stack with "perdure down", or use another PERDURE_HOME.`,
    );
  }
}

function prepareHome(home: string): void {
  try {
    chmodSync(makePrivateFolder(home), 0o700);
    makePrivateFolder(stackFolder(home));
    makePrivateFolder(logFolder(home));
  } catch (error) {
    throw new UsageError(`Cannot keep data in ${home}: ${messageOf(error)}. Set PERDURE_HOME to a folder of your own.`);
  }
}

/** The keeper's arguments: the Temporal CLI, if it is to run a server. */
async function keeperArguments(env: Environment): Promise<string[]> {
  if (!env.TEMPORAL_ADDRESS) return [await (await import("./temporal-cli.ts")).ensureTemporalCli(env)];
  if (await (await import("./ports.ts")).isListening(env.TEMPORAL_ADDRESS)) return [];
  throw new UnavailableError(
    `Nothing answers at TEMPORAL_ADDRESS (${env.TEMPORAL_ADDRESS}). ` +
      `Start that server, or unset the variable to use a local one.`,
  );
}

async function spawnKeeper(env: Environment): Promise<ChildProcess> {
  const home = homeOf(env);
  prepareHome(home);
  const args = [builtFile("client/stack/keeper/main.js"), ...(await keeperArguments(env))];
  const crashLog = openSync(join(logFolder(home), "keeper.log"), "a", 0o600);
  const keeper = spawn(process.execPath, args, {
    cwd: home,
    env: stackEnvironment(env),
    detached: true,
    stdio: ["ignore", "ignore", crashLog],
  });
  closeSync(crashLog);
  // A failed spawn also sets exitCode, which is what the caller watches.
  keeper.on("error", () => {}).unref();
  return keeper;
}

/**
 * Starts whatever is missing, and returns once a worker of this build polls. Many commands may do so at once: each
 * spawns a keeper, and those that do not get the home's lock exit.
 */
export async function ensureStack(given: Environment): Promise<{ temporalAddress: string }> {
  const home = homeOf(given);
  const failure = (problem: string): Error =>
    new UnavailableError(`${problem}\nRun "perdure doctor", or read the logs in ${logFolder(home)}.`);
  let env = await withProfileAddress(given);
  let spawned: ChildProcess | undefined;
  // Another build's stack is replaced only once, or two builds that share a home would replace each other for ever.
  let mayReplace = true;
  for (let deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline; await delay(POLL_MS)) {
    const state = readState(home);
    if (state && isAlive(state.keeper)) {
      if (state.phase === "stopping") continue;
      env = withoutOwnAddress(env, state);
      checkWiring(state, env);
      if (mayReplace && state.buildId !== currentBuildId()) await stopProcess(state.keeper, GRACE_MS.keeper);
      else if (state.phase === "ready") return { temporalAddress: state.temporalAddress! };
      else if (state.phase === "failing") throw failure(state.problem ?? "The stack keeps failing.");
      mayReplace = false;
    } else if (!spawned || spawned.exitCode === 0 || spawned.signalCode) {
      spawned = await spawnKeeper(env);
      // The first start may have spent minutes on installing Temporal.
      deadline = Math.max(deadline, Date.now() + START_TIMEOUT_MS / 2);
    } else if (spawned.exitCode !== null) {
      const problem = state?.keeper.pid === spawned.pid ? state?.problem : undefined;
      throw failure(problem ?? "The stack's keeper could not start.");
    }
  }
  throw failure("The stack did not start in time.");
}
