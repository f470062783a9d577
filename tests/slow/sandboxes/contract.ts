// What every provider of sandboxes must do. The tools are called as a worker calls them, with no Temporal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterEach, expect, test } from "@jest/globals";
import { awakeSandbox } from "../../../activities/tools/processes/session-sandbox.ts";
import { launchCommand } from "../../../activities/tools/processes/launch.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { indexed } from "../../../core/host/processes/records.ts";
import { channelOf } from "../../../core/host/sandboxes/channel.ts";
import { lookInto } from "../../../core/host/sandboxes/describe.ts";
import { destroySandboxes, findRecord, openSandbox, sweepSandboxes } from "../../../core/host/sandboxes/index.ts";
import { stopServer, tempFolder, until } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { gate, processSession, stopAll } from "../../unit/processes/support.ts";

export interface Rig {
  provider: string;
  settings: object;
  env(): Record<string, string | undefined>;
  /** Where a command can install something, outside the workspace. */
  installs: string;
  /** The ids of this owner's sandboxes, as the provider itself lists them. `os` keeps no list. */
  list?(owner: string): Promise<string[]>;
}

const SERVER = `python3 -u -c '
import http.server
class App(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        if self.headers["upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\\r\\nconnection: upgrade\\r\\nupgrade: websocket\\r\\n\\r\\n")
            self.wfile.write(self.rfile.read(4).upper())
            self.close_connection = True
            return
        self.send_response(302 if self.path == "/old" else 200)
        self.send_header("location", "/new")
        self.send_header("content-length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8123), App)
server.serve_forever()'`;

const get = (url: string) => `python3 -c 'import urllib.request as r; print(r.urlopen("${url}").read().decode())'`;

/** For a probe that starts programs. */
const seldom =
  <T>(probe: () => Promise<T>) =>
  () =>
    delay(400).then(probe);

const cleanups: (() => Promise<unknown>)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0)) await cleanup();
  await stopAll();
});

export async function sandboxSession(rig: Rig, sandbox: object = {}, options: any = {}) {
  const tools = await processSession({
    env: { ...rig.env(), HOME: process.env.HOME },
    ...options,
    settings: { ...options.settings, sandbox: { enabled: true, provider: rig.provider, ...rig.settings, ...sandbox } },
  });
  const { home, rootId, folder, env } = tools.session;
  cleanups.push(() => destroySandboxes(home, rootId, env));
  const record = () => findRecord(home, rootId, rig.provider)!;
  return {
    ...tools,
    record,
    look: () => lookInto(record(), [folder], env),
    output: async (command: string) => (await tools.shell(command, { check: true })).stdout.trim(),
  };
}

type Session = Awaited<ReturnType<typeof sandboxSession>>;

/** Makes a call in a process of its own, and kills that once `when` holds. */
async function killWorker({ session }: Session, callId: string, command: string, when: () => unknown) {
  const call = JSON.stringify({ ...session, log: undefined, callId, args: { command } });
  const worker = spawn(process.execPath, [join(PACKAGE_ROOT, "tests/unit/processes/fixtures/worker.js"), call]);
  const ended = once(worker, "exit");
  await until(when).finally(() => worker.kill("SIGKILL"));
  await ended;
}

export function testContract(rig: Rig) {
  test("one sandbox is made across a crash, and a command in it runs once and outlives its worker", async () => {
    const s = await sandboxSession(rig);
    const command = `echo ran >> ledger; echo begun; ${gate()}; echo ended >&2; exit 3`;
    await killWorker(
      s,
      "call",
      command,
      seldom(async () => s.record() && (await rig.list?.(s.record().owner))?.length !== 0),
    );
    const { id, owner } = s.record();
    await killWorker(s, "call", command, () => indexed(s.session.folder, "live").length > 0);

    const retries = Promise.all([1, 2].map(() => s.shell(command, {}, { callId: "call", recovering: true })));
    await s.shell("touch go");
    for (const result of await retries)
      expect(result).toMatchObject({ stdout: "begun\n", stderr: "ended\n", exit_code: 3, status: "exited" });
    expect(await s.output("cat ledger")).toBe("ran");
    expect(s.record().id).toBe(id);
    if (rig.list) expect(await rig.list(owner)).toEqual([id]);
  });

  test("a command gets its text whole and no key, and can be waited on, read and stopped", async () => {
    const env = { ...rig.env(), ANTHROPIC_API_KEY: "key", OTHER_TOKEN: "key", MY_TOKEN: "named" };
    const s = await sandboxSession(rig, { variables: ["MY_*"] }, { env });
    const odd = `printf '%s|' "it's" $ANTHROPIC_API_KEY$OTHER_TOKEN$DAYTONA_API_KEY $MY_TOKEN "$PWD" é; printf 'a\\0'; echo b > /dev/stderr`;
    expect(await s.shell(odd)).toMatchObject({ stdout: `it's|named|${s.session.workspace}|é|a\0`, stderr: "b\n" });
    await expect(s.shell("cat nosuch | sort", { check: true })).rejects.toThrow("early in a pipeline");
    await expect(s.shell("pwd", { cwd: "nosuch" })).rejects.toMatchObject({ code: "ENOENT" });
    expect(await s.shell("sleep 100", { timeout: 0.2 })).toMatchObject({ status: "timed_out" });

    const { process_id, ...left } = await s.shell(`(trap '' TERM; ${gate()}; echo later; sleep 100) & echo first`);
    expect(left).toMatchObject({ stdout: "first\n", exit_code: 0 });
    expect(await s.call("process.wait", { process_id, timeout: 0.05 })).toMatchObject({ status: "running" });
    await s.shell("touch go");
    await until(async () => (await s.call("process.status", { process_id })).stdout === "later\n");
    await s.call("process.stop", { process_id });
    expect((await s.call("process.wait", { process_id })).status).not.toBe("running");
    expect((await s.call("process.list", {})).filter((each: any) => each.status === "running")).toEqual([]);
  });

  test("an idle sandbox stops, a busy one does not, and what was installed is there when it wakes", async () => {
    const s = await sandboxSession(rig, { idle_minutes: 0.01 });
    expect(await s.output(`echo kept > ${rig.installs}/package; echo too > file; sleep 2.5; echo awake`)).toBe("awake");
    await until(seldom(async () => (await s.look()).state === "stopped"));
    expect(await s.output(`cat ${rig.installs}/package file`)).toBe("kept\ntoo");
  });

  test("with the network off, a port has a link for those who know it, which passes WebSockets", async () => {
    const s = await sandboxSession(rig);
    const { process_id } = await s.shell(SERVER, { background: true });
    const url: string = await until(seldom(async () => (await s.call("process.list", {}))[0].urls[0]));
    expect(await s.look()).toEqual({ state: "running", links: [{ port: 8123, url }] });
    expect(await (await fetch(`${url}a/b?c=d`)).text()).toBe("/a/b?c=d");
    expect((await fetch(url.replace(/.\/$/, (end) => (end === "0/" ? "1/" : "0/")))).status).toBe(404);
    expect(await s.output(get("http://127.0.0.1:8123/inside"))).toBe("/inside");

    const upgrade = request(`${url}socket`, { headers: { connection: "upgrade", upgrade: "websocket" } }).end();
    const [, socket] = await once(upgrade, "upgrade");
    socket.write("ping");
    expect(String((await once(socket, "data"))[0])).toBe("PING");
    socket.destroy();
    expect(await (await fetch(`${url}old`)).text()).toBe("/new");

    expect(await s.call("process.stop", { process_id })).toMatchObject({ status: "stopped" });
    expect((await s.look()).links).toEqual([]);
    expect((await fetch(url)).status).toBe(502);
  });

  test("the network is off or on, and a change keeps what was installed", async () => {
    const server = createServer((_, response) => response.end("reached")).listen(0, "127.0.0.1");
    await once(server, "listening");
    cleanups.push(() => stopServer(server));
    const reach = get(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    const off = await sandboxSession(rig);
    expect(await off.shell(`echo kept > ${rig.installs}/package; ${reach}`)).toMatchObject({
      stdout: "",
      exit_code: 1,
    });
    const { home, workspace } = off.session;
    const on = await sandboxSession(rig, { network: true }, { home, workspace });
    expect(await on.output(`cat ${rig.installs}/package; ${reach}`)).toBe("kept\nreached");
    expect((await off.shell(reach)).exit_code).toBe(1);
  });

  test("a subagent shares the sandbox, each process is limited, and a channel passes files both ways", async () => {
    const s = await sandboxSession(rig, { file_size_mb: 1, cpu_seconds: 77 });
    const big = `${rig.installs}/big`;
    expect(await s.output(`ulimit -t; head -c 3000000 /dev/zero > ${big}; wc -c < ${big}`)).toBe("77\n1048576");
    const { home, workspace, scratch, rootId } = s.session;
    const sub = await sandboxSession(rig, s.session.settings.sandbox, {
      home,
      workspace,
      scratch,
      rootId,
      sessionId: "sub",
    });
    expect(await sub.output(`wc -c < ${big}`)).toBe("1048576");

    const ref = { sessionFolder: s.session.folder, id: "0123456789ab" };
    const channel = channelOf(ref, await awakeSandbox(s.session));
    const text = `${gate('"$C"in')}; tr a-z A-Z < "$C"in > "$C"part; mv "$C"part "$C"out`;
    await launchCommand(
      ref,
      { text, variables: { C: channel.prefix }, ownFolder: channel.folder },
      callContext(s.session),
    );
    expect(await channel.read("out")).toBeUndefined();
    await channel.write("in", Buffer.from("hello"));
    expect(String(await until(() => channel.read("out")))).toBe("HELLO");
    await channel.close();
    expect(await channel.read("out")).toBeUndefined();
  });

  test("a delete destroys the sandbox, and a sweep destroys only strays", async () => {
    const home = tempFolder();
    const open = (sessionId: string) => sandboxSession(rig, {}, { home, sessionId });
    const [kept, stray] = await Promise.all([open("kept"), open("stray")]);
    await Promise.all([kept.shell("sleep 100", { background: true }), stray.shell("true")]);
    const [keptRecord, strayRecord] = [kept.record(), stray.record()];
    const { env } = kept.session;
    const stateOf = async (record: typeof keptRecord) => (await openSandbox(record, env)).state();
    rmSync(stray.session.folder, { recursive: true });
    expect(await sweepSandboxes(home, env)).toEqual({ destroyed: rig.list ? [strayRecord.id] : [], warnings: [] });
    expect(await stateOf(keptRecord)).toBe("running");

    expect(await destroySandboxes(home, "kept", env)).toEqual([]);
    await until(async () => (await stateOf(keptRecord)) !== "running");
    if (rig.list) expect(await rig.list(keptRecord.owner)).toEqual([]);
  });
}
