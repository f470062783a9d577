import { type Environment, homeOf } from "../../core/host/paths.ts";
import { isAlive } from "../../core/host/processes/identity.ts";
import { currentBuildId, livePid, logFolder, readState } from "./state.ts";
import { GRACE_MS, stopProcess } from "./stop-process.ts";

export { ensureStack } from "./start.ts";

export interface StackStatus {
  state: "stopped" | "starting" | "ready" | "failing" | "stopping";
  home: string;
  logs: string;
  temporalAddress: string | null;
  uiUrl: string | null;
  keeperPid: number | null;
  serverPid: number | null;
  workerPid: number | null;
  /** Whether the worker is of another build than this one. The next command that needs it replaces it. */
  outdated: boolean;
  problem: string | null;
}

/** Starts nothing and writes nothing. */
export async function stackStatus(env: Environment): Promise<StackStatus> {
  const home = homeOf(env);
  const last = readState(home);
  const running = last && isAlive(last.keeper) ? last : undefined;
  return {
    state: running?.phase ?? "stopped",
    home,
    logs: logFolder(home),
    temporalAddress: running?.temporalAddress ?? (env.TEMPORAL_ADDRESS || null),
    uiUrl: running?.uiUrl ?? null,
    keeperPid: running?.keeper.pid ?? null,
    serverPid: livePid(last?.server),
    workerPid: livePid(last?.worker),
    outdated: running !== undefined && running.buildId !== currentBuildId(),
    problem: last?.problem ?? null,
  };
}

/** Drains the worker, then stops the server. Sessions go on when the stack next starts. */
export async function stopStack(env: Environment): Promise<void> {
  const state = readState(homeOf(env));
  await stopProcess(state?.keeper, GRACE_MS.keeper);
  // A keeper that was killed did not wait for its children.
  await stopProcess(state?.worker, GRACE_MS.worker);
  await stopProcess(state?.server, GRACE_MS.server);
}
