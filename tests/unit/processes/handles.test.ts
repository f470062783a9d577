import { afterEach, expect, test } from "@jest/globals";
import { identify, startFromPs } from "../../../core/host/processes/identity.ts";
import { listProcesses, stopProcesses } from "../../../core/host/processes/index.ts";
import { listenersFromLsof } from "../../../core/host/processes/ports.ts";
import { findProgram } from "../../../core/host/processes/programs.ts";
import { tableFromPs } from "../../../core/host/processes/tree.ts";
import { until } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { gate, processSession, source, stopAll } from "./support.ts";

afterEach(stopAll);

const SERVER = `"${process.execPath}" -e 'require("http").createServer((_, r) => r.end("hi")).listen(0, "127.0.0.1")'`;

test("a slow command throws StillRunning with its own id, is remarked on, and can be waited for", async () => {
  const { shell, call, open, session } = await processSession({ settings: { foreground_seconds: 0.05 } });
  const server = await shell("sleep 40", { background: true });
  const attempt = callContext(session);
  const error = await until(async () => {
    const thrown = await shell(`echo one; ${gate()}; echo two; exit 4`, {}, attempt).catch((cause) => cause);
    return thrown.message.endsWith("[stdout]\none") && thrown;
  });
  const process_id = error.code;
  expect(error.name).toBe("StillRunning");
  expect(error.message).toContain(`process.wait({ process_id: "${process_id}" })`);
  const remarks = await source.remarks!(session);
  expect(remarks[1]).toContain(`Still running as ${process_id}: echo one`);
  expect(remarks.at(-1)).not.toContain(server.process_id);
  await call("process.stop", { process_id: server.process_id });
  open();
  const last = await call("process.wait", { process_id, timeout: 60 });
  expect(last).toMatchObject({ status: "exited", exit_code: 4, stdout: "one\ntwo\n" });
  expect(await call("process.status", { process_id })).toMatchObject({ stdout: "", exit_code: 4 });
  expect(await source.remarks!(session)).toEqual([]);
});

test.each([{ check: true }, { timeout: 600 }])("with %j, a call waits for a slow command's end", async (args) => {
  const { shell } = await processSession({ settings: { foreground_seconds: 0.001 } });
  expect(await shell("sleep 0.2; echo done", args)).toMatchObject({ status: "exited", stdout: "done\n" });
});

test("process.wait gives up only at a timeout of its own", async () => {
  const { shell, call, open } = await processSession({ settings: { foreground_seconds: 0.001 } });
  const { process_id } = await shell(`${gate()}; sleep 0.2`, { background: true });
  expect(await call("process.wait", { process_id, timeout: 0.01 })).toMatchObject({ status: "running" });
  open();
  expect(await call("process.wait", { process_id })).toMatchObject({ status: "exited" });
});

test("a call whose first attempt noted a running command still waits for its end", async () => {
  const { shell, session, open } = await processSession();
  const attempt = callContext(session);
  await shell(`echo one; ${gate()}; echo two`, { background: true }, attempt);
  const retry = shell("", { check: true }, { ...attempt, recovering: true });
  open();
  expect(await retry).toMatchObject({ exit_code: 0, stdout: "one\ntwo\n" });
});

test("a retried read gives the same answer, and the next read goes on from it", async () => {
  const { shell, call, open, read, session } = await processSession();
  const command = `${gate("a")}; printf 'one\\342\\202'; echo > wrote; ${gate("b")}; printf '\\254two'`;
  const { process_id } = await shell(command, { background: true });
  open("a");
  await until(() => read("wrote"));
  let attempt = callContext(session);
  const first = await until(async () => {
    const result = await call("process.status", { process_id }, (attempt = callContext(session)));
    return result.stdout && result;
  });
  expect(first).toMatchObject({ stdout: "one", status: "running" });
  open("b");
  await until(async () => (await call("process.list", {}))[0].status === "exited");
  expect(await call("process.status", { process_id }, { ...attempt, recovering: true })).toEqual(first);
  const parallel = await Promise.all([1, 2].map(() => call("process.status", { process_id })));
  expect(parallel.map(({ stdout }) => stdout)).toEqual(["€two", ""]);
});

test("a retried call with `check` fails as its first attempt did", async () => {
  const { shell, session } = await processSession();
  const { callId, claim } = callContext(session);
  await shell("exit 3", {}, { callId });
  for (const recovering of [false, true]) {
    const attempt = shell("exit 3", { background: true, check: true }, { callId, claim, recovering });
    await expect(attempt).rejects.toMatchObject({ code: 3 });
  }
});

test("a read whose claim fails loses no output", async () => {
  const { shell, call, open } = await processSession();
  const { process_id } = await shell(`${gate()}; echo kept`, { background: true });
  open();
  const claim = { note: undefined, update: () => Promise.reject(new Error("stale")) };
  await expect(call("process.wait", { process_id }, { claim })).rejects.toThrow("stale");
  expect((await call("process.wait", { process_id })).stdout).toBe("kept\n");
});

test("a server shows its preview URL until it is stopped", async () => {
  const { shell, call, session } = await processSession();
  await shell("true");
  const { process_id } = await shell(`${SERVER}; :`, { background: true });
  const url = await until(async () => (await listProcesses(session.folder)).at(-1)?.urls[0]);
  expect(await (await fetch(url)).text()).toBe("hi");
  expect(await call("process.list", {})).toEqual([
    { process_id, command: `${SERVER}; :`, status: "running", exit_code: null, urls: [url] },
  ]);
  expect(await call("process.stop", { process_id })).toMatchObject({ status: "stopped", exit_code: null });
  expect(await call("process.stop", { process_id })).toMatchObject({ status: "stopped" });
  expect(await call("process.list", {})).toMatchObject([{ status: "stopped", urls: [] }]);
  await expect(fetch(url)).rejects.toThrow("fetch failed");
});

test("what a command leaves in the background is listed, read and stopped through its id", async () => {
  const { shell, call, open, pid, session } = await processSession();
  const { process_id } = await shell(`(${gate()}; echo later; sleep 40) & echo $! > child; echo now`);
  expect(await listProcesses(session.folder)).toMatchObject([{ id: process_id, status: "running" }]);
  open();
  expect(await until(async () => (await call("process.status", { process_id })).stdout)).toBe("later\n");
  await stopProcesses(session.folder);
  expect(identify(await pid("child"))).toBeUndefined();
  expect(await call("process.wait", { process_id })).toMatchObject({ status: "exited", exit_code: 0 });
});

test("a background command is timed out with nobody waiting", async () => {
  const { shell, session } = await processSession();
  await shell("sleep 40", { background: true, timeout: 0.1 });
  const [ended] = await until(async () => {
    const processes = await listProcesses(session.folder);
    return processes[0]?.status === "running" ? undefined : processes;
  });
  expect(ended?.status).toBe("timed_out");
});

test("an unknown id, or another session's, is refused", async () => {
  const mine = await processSession();
  const other = await processSession({ home: mine.session.home, sessionId: "other" });
  const { process_id } = await other.shell("true");
  for (const id of [process_id, `../../other/processes/${process_id}`, "live", ""]) {
    await expect(mine.call("process.stop", { process_id: id })).rejects.toThrow("Call process.list");
  }
});

test("`ps`, which macOS relies on, finds the same processes", async () => {
  const { shell, running, call } = await processSession();
  await shell("sleep 40", { background: true });
  const { leader, supervisor, id } = await running();
  expect(tableFromPs()).toContainEqual({ pid: leader.pid, parent: supervisor.pid, group: leader.pid });
  expect(startFromPs(leader.pid)).toMatch(/\d\d:\d\d:\d\d \d{4}$/);
  await call("process.stop", { process_id: id });
  expect(startFromPs(leader.pid)).toBeUndefined();
});

(findProgram("lsof", process.env) ? test : test.skip)(
  "`lsof`, which macOS relies on, finds the same port",
  async () => {
    const { shell, running, session } = await processSession();
    await shell(`exec ${SERVER}`, { background: true });
    const url = await until(async () => (await listProcesses(session.folder))[0]?.urls[0]);
    const listeners = await listenersFromLsof([(await running()).leader.pid]);
    expect(listeners).toEqual([{ host: "127.0.0.1", port: Number(new URL(url).port) }]);
  },
);
