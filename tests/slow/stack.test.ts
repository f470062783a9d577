import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "@jest/globals";
import { checkNamedServer } from "../../client/stack/doctor/temporal.ts";
import { stackStatus, stopStack } from "../../client/stack/index.ts";
import { choosePort } from "../../client/stack/ports.ts";
import { readState, writeState } from "../../client/stack/state.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { identify } from "../../core/host/processes/identity.ts";
import { listenersOf, urlOf } from "../../core/host/processes/ports.ts";
import { tempFolder, until } from "../support/basics.ts";

/** A copy of the build, which a test may damage or update without disturbing other test files. */
const install = tempFolder();
for (const part of ["package.json", "dist"]) cpSync(join(PACKAGE_ROOT, part), join(install, part), { recursive: true });
symlinkSync(join(PACKAGE_ROOT, "node_modules"), join(install, "node_modules"));

function makeHome(extra = {}) {
  const home = join(tempFolder(), "a home");
  const env = { ...process.env, TEMPORAL_ADDRESS: "", PERDURE_STORE: "", PERDURE_HOME: home, ...extra };
  afterAll(() => stopStack(env));
  const run = (args: string[], more = {}) =>
    new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
      const command = [join(install, "dist/client/cli/main.js"), ...args];
      execFile(process.execPath, command, { env: { ...env, ...more } }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  const json = async (command: string, more = {}) => {
    const { code, stdout, stderr } = await run([command, "--json"], more);
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout);
  };
  return { home, run, json, status: () => stackStatus(env) };
}

const pidsOf = (status) => [status.keeperPid, status.serverPid, status.workerPid];
const livePidsOf = (status) => pidsOf(status).filter((pid) => identify(pid));

describe("the local stack", () => {
  const { home, run, json, status } = makeHome();
  const beside = makeHome({ TEMPORAL_API_KEY: "for-other-work" });
  const guest = makeHome();

  test("status and down start nothing", async () => {
    const stopped = { state: "stopped", temporalAddress: null, uiUrl: null, serverPid: null, workerPid: null };
    expect(await json("status")).toMatchObject(stopped);
    expect(await json("down")).toMatchObject(stopped);
    expect(existsSync(home)).toBe(false);
  });

  test("racing commands get one stack, with a Web UI and a private home; another home gets its own", async () => {
    const [other, first, ...rest] = await Promise.all([beside.json("up"), json("up"), json("up"), json("up")]);
    expect(rest).toEqual([first, first]);
    expect(livePidsOf(first)).toHaveLength(3);
    expect(readFileSync(join(home, "logs/keeper.log"), "utf8").match(/server is ready/g)).toHaveLength(1);
    expect((await fetch(`${first.uiUrl}/api/v1/namespaces/default`)).status).toBe(200);
    await until(() => readFileSync(join(home, "logs/worker.log"), "utf8").includes('"drainSeconds":15'));
    expect(statSync(home).mode & 0o777).toBe(0o700);
    expect(existsSync(join(home, "stack/temporal.db-wal"))).toBe(true);
    expect(other.temporalAddress).not.toBe(first.temporalAddress);
    expect((await run(["status"])).stdout).toContain(`Web UI    ${first.uiUrl}`);
    expect(await json("doctor")).toMatchObject({ ok: true });
  });

  test("no other site's page reaches the Web UI or the server's HTTP API", async () => {
    const { uiUrl, serverPid, temporalAddress } = await status();
    const statusOf = (base: string, headers = {}) =>
      new Promise((resolve, reject) => {
        const url = new URL("/api/v1/namespaces/default", base);
        get(url, { headers, agent: false }, (reply) => resolve(reply.resume().statusCode)).on("error", reject);
      });
    expect(await statusOf(uiUrl!, { origin: uiUrl })).toBe(200);
    expect(await statusOf(uiUrl!, { origin: "http://other.example" })).toBe(403);
    expect(await statusOf(uiUrl!, { host: "other.example" })).toBe(403);

    // Of all the server's own ports, one refuses the API, and the only one that serves it is closed to browsers.
    const urls = (await listenersOf([serverPid!], false)).map(urlOf).filter((url) => !url.includes(temporalAddress!));
    const statuses = await Promise.all(urls.map((url) => statusOf(url).catch(() => "not HTTP")));
    expect(statuses).toContain(403);
    const open = urls.filter((_, index) => statuses[index] === 200);
    expect(open).toHaveLength(1);
    await expect(fetch(open[0]!)).rejects.toMatchObject({ cause: { message: "bad port" } });
  });

  test("a key with no server named is left unused, and doctor tries a server that is named", async () => {
    const script = join(tempFolder({ "one.ts": "return 1;" }), "one.ts");
    expect(await beside.run(["run-script", script])).toMatchObject({ code: 0, stdout: "1\n" });
    const TEMPORAL_ADDRESS = (await json("up")).temporalAddress;
    expect(await checkNamedServer({ TEMPORAL_ADDRESS })).toMatchObject({ status: "ok" });
    for (const name of ["TEMPORAL_NAMESPACE", "TEMPORAL_API_KEY"]) {
      const finding = await checkNamedServer({ TEMPORAL_ADDRESS, [name]: "wrong" });
      expect(finding).toMatchObject({ status: "error", fix: expect.stringContaining(name) });
    }
  });

  test("a stack whose home is deleted stops by itself", async () => {
    const before = await beside.status();
    expect(livePidsOf(before)).toHaveLength(3);
    rmSync(beside.home, { recursive: true, maxRetries: 5 });
    await until(() => livePidsOf(before).length === 0);
  });

  test.each(["workerPid", "serverPid"])("a killed %s comes back with no command, at the same address", async (name) => {
    const before = await status();
    process.kill(before[name], "SIGKILL");
    const after = await until(async () => {
      const now = await status();
      return now.state === "ready" && now[name] && now[name] !== before[name] && now;
    });
    expect(after).toEqual({ ...before, [name]: after[name] });
  });

  test("after a killed keeper, the next command leaves one stack at the same address", async () => {
    const before = await status();
    process.kill(before.keeperPid!, "SIGKILL");
    const after = await json("up");
    expect(livePidsOf(before)).toEqual([]);
    expect(livePidsOf(after)).toHaveLength(3);
    expect(after.temporalAddress).toBe(before.temporalAddress);
  });

  test("a damaged state file starts no second stack", async () => {
    const before = await status();
    writeFileSync(join(home, "stack/state.json"), '{"keeper":');
    expect(pidsOf(await json("up"))).toEqual(pidsOf(before));
  });

  test("a worker of an older build is noticed and replaced", async () => {
    const before = await status();
    writeFileSync(join(install, "dist/build-id"), "newer\n");
    expect(await json("status")).toMatchObject({ outdated: true, workerPid: before.workerPid });
    const [first, second] = await Promise.all([json("up"), json("up")]);
    expect(first).toEqual(second);
    expect(first).toMatchObject({ outdated: false, temporalAddress: before.temporalAddress });
    expect(livePidsOf(before)).toEqual([]);
  });

  test("with TEMPORAL_ADDRESS, only a worker starts", async () => {
    const { temporalAddress } = await status();
    const up = await guest.json("up", { TEMPORAL_ADDRESS: temporalAddress });
    expect(up).toMatchObject({ temporalAddress, serverPid: null, workerPid: expect.any(Number) });
    await guest.json("down");
    expect(livePidsOf(up)).toEqual([]);
    expect((await status()).state).toBe("ready");
  });

  test("a command that wants another store is refused; one that names the stack's own address is not", async () => {
    const before = await status();
    const refused = await run(["up"], { PERDURE_STORE: join(home, "other.db") });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("another PERDURE_STORE") });
    expect(pidsOf(await json("up", { TEMPORAL_ADDRESS: before.temporalAddress }))).toEqual(pidsOf(before));
  });

  test("after down, neither a reused pid nor a taken port stops the next start", async () => {
    const before = await status();
    expect((await json("down")).state).toBe("stopped");
    expect(livePidsOf(before)).toEqual([]);

    // If the stack took this process for one of its own, it would end the test run.
    const stranger = { pid: process.pid, started: "before the last boot" };
    const last = readState(home)!;
    writeState(home, { ...last, phase: "ready", keeper: stranger, server: stranger, worker: stranger });
    const squatter = createServer().listen(last.ports!.grpc, "127.0.0.1");
    await once(squatter, "listening");
    const after = await json("up").finally(() => squatter.close());
    expect(after).toMatchObject({ state: "ready", uiUrl: before.uiUrl });
    expect(after.temporalAddress).not.toBe(before.temporalAddress);
  });

  test("a worker that cannot start is reported with its cause; a running stack tries until it can", async () => {
    const entry = join(install, "dist/worker/main.js");
    const intact = readFileSync(entry);
    writeFileSync(entry, 'throw new Error("The store is on fire");');
    const { temporalAddress, workerPid } = await status();
    const failed = { code: 1, stderr: expect.stringContaining("The store is on fire") };
    expect(await guest.run(["up"], { TEMPORAL_ADDRESS: temporalAddress })).toMatchObject(failed);
    expect((await guest.status()).state).toBe("stopped");

    process.kill(workerPid!, "SIGKILL");
    await until(async () => (await status()).state === "failing");
    expect(await run(["up"])).toMatchObject(failed);
    writeFileSync(entry, intact);
    await until(async () => (await status()).state === "ready");
  });

  test("an address where nothing answers, and a home that is a file, are named with no stack trace", async () => {
    const TEMPORAL_ADDRESS = `127.0.0.1:${await choosePort(undefined)}`;
    const oneLineAbout = (text) => expect.stringMatching(new RegExp(`^.*${text}.*\n$`));
    expect(await guest.run(["up"], { TEMPORAL_ADDRESS })).toMatchObject({ code: 1, stderr: oneLineAbout("Nothing") });
    expect((await guest.run(["doctor"], { TEMPORAL_ADDRESS })).code).toBe(1);
    const PERDURE_HOME = join(install, "package.json");
    expect(await guest.run(["up"], { PERDURE_HOME })).toMatchObject({ code: 2, stderr: oneLineAbout("PERDURE_HOME") });
  });
});
