import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { identify, type ProcessIdentity } from "../../../../core/host/processes/identity.ts";
import { relayShell } from "../../../../core/host/processes/relay.ts";
import { takePipe } from "./pipes.ts";
import type { LocalProgram } from "./protocol.ts";

/** A process that has its pid but has run nothing yet. If its supervisor dies first, it never will. */
export interface GatedProcess {
  /** A command in a guest has none on this machine. */
  leader?: ProcessIdentity;
  stdout: Readable;
  stderr: Readable;
  /** As a shell gives it: 128 and the number, after a signal. Undefined if its guest ended under it. */
  exitCode: Promise<number | undefined>;
  release(): void;
  abandon(): void;
}

const GATE = 'read -r _ && exec "$@" </dev/null';

export async function spawnGated({ argv, cwd, env }: LocalProgram): Promise<GatedProcess> {
  const pipes = [takePipe(), takePipe()];
  const readers = pipes.map((pipe) => pipe && new Socket({ fd: pipe.readEnd, readable: true, writable: false }));
  try {
    const outputs = pipes.map((pipe) => pipe?.writeEnd ?? ("pipe" as const));
    const [shell, ...flags] = relayShell(env);
    const child = spawn(shell, [...flags, "-c", GATE, "sh", ...argv], {
      cwd,
      env,
      detached: true,
      stdio: ["pipe", ...outputs],
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const gate = child.stdin?.on("error", () => {});
    const [stdout = child.stdout, stderr = child.stderr] = readers;
    const leader = identify(child.pid);
    if (!gate || !stdout || !stderr || !leader) throw new Error("its shell ended at once");
    return {
      leader,
      stdout,
      stderr,
      exitCode: new Promise((resolve) => {
        child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 0)));
      }),
      release: () => void gate.end("\n"),
      abandon: () => [gate, stdout, stderr].forEach((stream) => stream.destroy()),
    };
  } finally {
    // With no writer left, a reader that nobody took closes by itself.
    for (const pipe of pipes) if (pipe) closeSync(pipe.writeEnd);
  }
}
