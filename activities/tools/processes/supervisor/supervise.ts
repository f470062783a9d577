import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { setImmediate as nextTurn, setTimeout as delay } from "node:timers/promises";
import { codeOf } from "../../../../core/errors.ts";
import { identify, type ProcessIdentity } from "../../../../core/host/processes/identity.ts";
import {
  createExclusively,
  type ExitRecord,
  indexFile,
  processFolder,
  readExit,
  type StartRecord,
  writeRecord,
} from "../../../../core/host/processes/records.ts";
import { stopCommand, stopReasonOf } from "../../../../core/host/processes/state.ts";
import { processTree, signalGroup } from "../../../../core/host/processes/tree.ts";
import { tryToFlush } from "../../files/flush.ts";
import { SpoolWriter } from "../spool.ts";
import { type GatedProcess, spawnGated } from "./gated-process.ts";
import { holdInGuest } from "./guest-process.ts";
import type { Launch } from "./protocol.ts";

/** How long after its shell's exit a command's result waits for children that still hold its output open. */
const DRAIN_MS = 100;
const LEFTOVER_CHECK_MS = 1000;

const supervisor = identify(process.pid) as ProcessIdentity;

/** Starts the command, unless another attempt or a cancel came first. It runs only once its start record is on disk. */
export async function supervise(launch: Launch, onEnded: () => void): Promise<"started" | "taken"> {
  const { ref, command, timeoutMs, sandbox } = launch;
  const child = await ("argv" in launch ? spawnGated(launch) : holdInGuest(launch));
  const startedAt = Date.now();
  const deadline = timeoutMs === undefined ? undefined : startedAt + timeoutMs;
  const start: StartRecord = { command, startedAt, deadline, supervisor, leader: child.leader, sandbox };
  let won = false;
  try {
    won = createExclusively(ref, start);
  } finally {
    if (!won) child.abandon();
  }
  if (!won) return "taken";

  const live = indexFile(ref, "live");
  persistently(() => {
    mkdirSync(dirname(live), { recursive: true });
    writeFileSync(live, "");
  });
  const folder = processFolder(ref);
  await Promise.all([join(folder, "start.json"), folder, dirname(folder)].map(tryToFlush));
  child.release();
  void watch(launch, start, child, onEnded);
  return "started";
}

async function watch(launch: Launch, start: StartRecord, child: GatedProcess, onEnded: () => void): Promise<void> {
  const { ref, env } = launch;
  const folder = processFolder(ref);
  const stdout = new SpoolWriter(folder, "stdout");
  const stderr = new SpoolWriter(folder, "stderr");
  const drained = Promise.all([spool(child.stdout, stdout), spool(child.stderr, stderr)]);
  // A guest may be out of reach for a while.
  const tryAgain = (): void => void (timer = readExit(ref) ? undefined : setTimeout(timeOut, LEFTOVER_CHECK_MS));
  const timeOut = (): void => void stopCommand(ref, start, "timed_out", env).catch(tryAgain);
  let timer: NodeJS.Timeout | undefined =
    start.deadline === undefined ? undefined : setTimeout(timeOut, start.deadline - Date.now());

  const exitCode = await child.exitCode;
  clearTimeout(timer);
  // One more pass of the event loop reads what the pipes hold, even if a busy supervisor reached the timer late.
  await Promise.race([drained, delay(DRAIN_MS, undefined, { ref: false }).then(() => nextTurn())]);
  const exit: ExitRecord = {
    status: stopReasonOf(ref) ?? (exitCode === undefined ? "lost" : "exited"),
    exitCode,
    written: { stdout: stdout.keepTail(), stderr: stderr.keepTail() },
  };
  const pid = start.leader?.pid;
  const unlist = (): void => persistently(() => rmSync(indexFile(ref, "live"), { force: true }));
  const leftSomething = (pid !== undefined && signalGroup(pid, 0)) || !child.stdout.closed || !child.stderr.closed;
  persistently(() => writeRecord(join(folder, "exit.json"), exit));
  if (!leftSomething) unlist();
  onEnded();
  if (!leftSomething) return;

  if (pid === undefined) return drained.then(unlist);
  // All commands check at the same moment, so that they share one reading of the process table.
  do await delay(LEFTOVER_CHECK_MS - (Date.now() % LEFTOVER_CHECK_MS));
  while (processTree(pid).length > 0);
  unlist();
}

function spool(source: Readable, writer: SpoolWriter): Promise<void> {
  source.on("data", (chunk: Buffer) => {
    let rest = chunk;
    persistently(() => {
      while (rest.length > 0) rest = rest.subarray(writer.write(rest));
    });
  });
  return new Promise((resolve) => source.on("error", () => {}).on("close", resolve));
}

/**
 * Repeats a write until the disk takes it. That halts the supervisor, and with it any command that fills its pipe, so
 * a full disk loses no output. Only a session that has been deleted is given up on.
 */
function persistently(write: () => void): void {
  for (;;) {
    try {
      return write();
    } catch (error) {
      if (codeOf(error) === "ENOENT") return;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    }
  }
}
