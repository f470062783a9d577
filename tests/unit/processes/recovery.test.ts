import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, test } from "@jest/globals";
import type { SessionContext } from "../../../activities/engine/tool.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { identify, isAlive } from "../../../core/host/processes/identity.ts";
import { listProcesses, stopProcesses } from "../../../core/host/processes/index.ts";
import {
  createExclusively,
  indexFile,
  processFolder,
  readExit,
  writeRecord,
} from "../../../core/host/processes/records.ts";
import { until } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { gate, processSession, source, stopAll } from "./support.ts";

afterEach(stopAll);

const first = { callId: "call.1" };
const retry = { ...first, recovering: true };
const ONCE = `echo effect >> ledger; echo before; ${gate()}; echo after; exit 7`;
const DONE = { stdout: "before\nafter\n", exit_code: 7, status: "exited" };

function otherWorker(session: SessionContext, args: object) {
  const program = join(PACKAGE_ROOT, "tests/unit/processes/fixtures/worker.js");
  const call = JSON.stringify({ args, ...session, log: undefined, ...first });
  return spawn(process.execPath, [program, call], { stdio: ["ignore", "pipe", "inherit"] });
}

describe("a worker that dies", () => {
  test.each(["while it runs", "after it ended"])(
    "its command is taken up %s, and nothing stays behind",
    async (when) => {
      const { session, shell, read, open, running } = await processSession();
      const worker = otherWorker(session, { command: ONCE });
      await until(() => read("ledger"));
      const { supervisor } = await running();
      worker.kill("SIGKILL");
      await once(worker, "exit");
      if (when === "after it ended") {
        open();
        await until(() => !isAlive(supervisor));
      }
      const result = shell(ONCE, {}, retry);
      open();
      expect(await result).toMatchObject(DONE);
      expect(read("ledger")).toBe("effect\n");
      await until(() => !isAlive(supervisor));
    },
  );

  test("an aborted attempt only detaches", async () => {
    const { shell, read, open } = await processSession();
    const abort = new AbortController();
    const attempt = shell(ONCE, {}, { ...first, signal: abort.signal });
    await until(() => read("ledger"));
    abort.abort(new Error("shutting down"));
    await expect(attempt).rejects.toThrow("shutting down");
    await source.close!();
    open();
    expect(await shell(ONCE, {}, retry)).toMatchObject(DONE);
    expect(read("ledger")).toBe("effect\n");
  });

  test("racing attempts start the command once, and agree", async () => {
    const { session, shell, read, open } = await processSession();
    open();
    const others = [1, 2].map(async () => JSON.parse(await text(otherWorker(session, { command: ONCE }).stdout)));
    const results = await Promise.all([...others, ...[1, 2, 3].map(() => shell(ONCE, {}, first))]);
    for (const result of results) expect(result).toMatchObject(DONE);
    expect(read("ledger")).toBe("effect\n");
  });

  test.each(["finished", "cancelled"])(
    "a thawed supervisor does not start a call that was %s meanwhile",
    async (how) => {
      const { session, shell, tool, read, open, running } = await processSession();
      await shell("sleep 40", { background: true });
      const { supervisor } = await running();
      open();
      process.kill(supervisor.pid, "SIGSTOP");
      const stale = shell(ONCE, {}, first).catch((error) => error.message);
      try {
        if (how === "finished") await once(otherWorker(session, { command: ONCE }), "exit");
        else await tool("shell").interrupt!({ command: ONCE }, callContext(session, first));
      } finally {
        process.kill(supervisor.pid, "SIGCONT");
      }
      expect(await stale).toEqual(
        how === "finished" ? expect.objectContaining(DONE) : expect.stringContaining("interrupted"),
      );
      expect(read("ledger")).toBe(how === "finished" ? "effect\n" : "");
    },
  );
});

describe("a cancel", () => {
  test("kills every process of the command, also those that ignore SIGTERM or left its group", async () => {
    const { session, shell, tool, pid } = await processSession();
    const command = "trap '' TERM; sleep 40 & echo $! > a; set -m; sleep 40 & echo $! > b; echo $$ > c; wait";
    const attempt = shell(command, {}, first);
    const pids = await Promise.all(["a", "b", "c"].map(pid));
    expect(await tool("shell").interrupt!({ command }, callContext(session, first))).toBeUndefined();
    await until(() => !pids.some(identify), "the processes to end", 10_000);
    expect(await attempt).toMatchObject({ status: "stopped", exit_code: null });
  });

  test("lets a command clean up first", async () => {
    const { session, shell, tool, read } = await processSession();
    const command = "trap 'echo clean > state; exit' TERM; echo busy > state; sleep 40 & wait";
    const attempt = shell(command, {}, first);
    await until(() => read("state"));
    await tool("shell").interrupt!({ command }, callContext(session, first));
    expect((await attempt).status).toBe("stopped");
    expect(read("state")).toBe("clean\n");
  });

  test("keeps the result of a command that had finished", async () => {
    const { session, shell, tool } = await processSession();
    const value = await shell("echo done", {}, first);
    expect(await tool("shell").interrupt!({ command: "echo done" }, callContext(session, first))).toEqual({ value });
  });
});

describe("a supervisor that is killed", () => {
  test("gives OutcomeUnknown once the command is over, and never a second run", async () => {
    const { session, shell, read, open, running } = await processSession();
    const command = `echo effect >> ledger; ${gate()}; echo finished >> ledger`;
    const attempt = shell(command, {}, first).catch((error) => error);
    await until(() => read("ledger"));
    const { supervisor } = await running();
    process.kill(supervisor.pid, "SIGKILL");
    await until(() => !isAlive(supervisor));
    expect(await listProcesses(session.folder)).toMatchObject([{ status: "running" }]);
    open();
    expect(await attempt).toMatchObject({ name: "OutcomeUnknown", message: expect.stringContaining("echo effect") });
    await expect(shell(command, {}, retry)).rejects.toMatchObject({ name: "OutcomeUnknown" });
    expect(read("ledger")).toBe("effect\nfinished\n");
    expect(await shell("echo next")).toMatchObject({ stdout: "next\n" });
  });

  test("leaves a command that still times out", async () => {
    const { shell, running, read } = await processSession();
    const attempt = shell("echo > begun; sleep 40", { timeout: 1 });
    await until(() => read("begun"));
    const { supervisor, leader } = await running();
    process.kill(supervisor.pid, "SIGKILL");
    expect((await attempt).status).toBe("timed_out");
    expect(isAlive(leader)).toBe(false);
  });

  test("leaves background children that can still be stopped", async () => {
    const { session, shell, running, pid } = await processSession();
    await shell("sleep 40 & echo $! > child");
    const { supervisor } = await running();
    process.kill(supervisor.pid, "SIGKILL");
    await until(() => !isAlive(supervisor));
    await stopProcesses(session.folder);
    expect(identify(await pid("child"))).toBeUndefined();
  });
});

describe("the machine", () => {
  test("after a reboot the process is lost, and its pid's new owner is never signalled", async () => {
    const { session, call, shell } = await processSession();
    await shell("true");
    const bystander = spawn("sleep", ["40"], { detached: true, stdio: "ignore" });
    const earlier = { pid: bystander.pid!, started: "an earlier boot" };
    const ref = { sessionFolder: session.folder, id: "0123456789ab" };
    createExclusively(ref, { command: "serve", startedAt: 0, deadline: 1, supervisor: earlier, leader: earlier });
    writeRecord(indexFile(ref, "live"), {});
    try {
      expect(await call("process.list", {})).toMatchObject([{ command: "serve", status: "lost" }]);
      expect(await call("process.stop", { process_id: ref.id })).toMatchObject({ status: "lost", exit_code: null });
      await stopProcesses(session.folder);
      expect(identify(earlier.pid)).toBeDefined();
    } finally {
      bystander.kill();
    }
  });

  test("a zombie counts as gone", async () => {
    const { shell, pid, open } = await processSession();
    await shell(`(${gate()}) & echo $! > child; exec sleep 40`, { background: true });
    const child = identify(await pid("child"))!;
    expect(isAlive(child)).toBe(true);
    open();
    await until(() => !isAlive(child));
    expect(process.kill(child.pid, 0)).toBe(true);
  });

  test("a command that cannot be recorded does not run", async () => {
    const { session, shell, read } = await processSession();
    await shell("true");
    const blocked = join(session.folder, "blocked");
    symlinkSync(join(session.folder, "absent/folder"), blocked);
    await expect(shell("echo effect >> ledger", {}, { folder: blocked })).rejects.toMatchObject({
      name: "TransientError",
      beforeEffect: true,
    });
    await shell("true");
    expect(read("ledger")).toBe("");
  });

  (existsSync("/dev/full") ? test : test.skip)("a full disk delays a result and loses none of it", async () => {
    const { shell, running, open } = await processSession();
    const attempt = shell(`${gate()}; echo one; echo two`);
    const { ref, leader } = await running();
    const spool = join(processFolder(ref), "stdout.0");
    symlinkSync("/dev/full", spool);
    open();
    await until(() => !isAlive(leader));
    expect(readExit(ref)).toBeUndefined();
    rmSync(spool);
    expect(await attempt).toMatchObject({ stdout: "one\ntwo\n", exit_code: 0, truncated: false });
  });

  test("a record torn by a power cut never leads to a run", async () => {
    const { session, shell, read } = await processSession();
    const { process_id: id } = await shell("true", {}, first);
    writeFileSync(join(processFolder({ sessionFolder: session.folder, id }), "start.json"), "");
    await expect(shell("echo effect >> ledger", {}, retry)).rejects.toThrow("before its command started");
    expect(read("ledger")).toBe("");
  });
});
