import { readFileSync } from "node:fs";
import { join } from "node:path";
import { builtFile } from "../../core/host/paths.ts";
import { isAlive, type ProcessIdentity } from "../../core/host/processes/identity.ts";
import { replaceFile } from "../../core/host/files/replace-file.ts";

export interface Ports {
  grpc: number;
  ui: number;
}

/** What the keeper last published. The file outlives the stack, so check each process with `isAlive`. */
export interface StackState {
  keeper: ProcessIdentity;
  server?: ProcessIdentity;
  worker?: ProcessIdentity;
  phase: "starting" | "ready" | "failing" | "stopping";
  /** Why a process keeps dying. */
  problem?: string;
  temporalAddress?: string;
  uiUrl?: string;
  /** Kept for the next start, because waiting clients reconnect to the address that they know. */
  ports?: Ports;
  buildId: string;
  wiring: Record<string, string>;
}

export function stackFolder(home: string): string {
  return join(home, "stack");
}

export function logFolder(home: string): string {
  return join(home, "logs");
}

/** A missing or damaged file means that no stack is known. The keeper's lock, not this file, prevents a second one. */
export function readState(home: string): StackState | undefined {
  try {
    const state = JSON.parse(readFileSync(join(stackFolder(home), "state.json"), "utf8")) as StackState;
    return state.keeper.started && state.wiring ? state : undefined;
  } catch {
    return undefined;
  }
}

export function writeState(home: string, state: StackState): void {
  replaceFile(join(stackFolder(home), "state.json"), JSON.stringify(state));
}

export function livePid(identity: ProcessIdentity | undefined): number | null {
  return identity && isAlive(identity) ? identity.pid : null;
}

export function currentBuildId(): string {
  return readFileSync(builtFile("build-id"), "utf8").trim();
}
