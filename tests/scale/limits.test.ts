// Slow, so it runs only under `npm run test:scale`. It prints what it measures.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { runs, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useOwnStack } from "../support/harness.ts";

const stack = useOwnStack();
const HOUR = 3_600_000;
const report = (text: string) => process.stderr.write(`measured: ${text}\n`);
const processes = () =>
  execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, rss, ...args]) => ({
      pid: Number(pid),
      parent: Number(parent),
      megabytes: Math.round(Number(rss) / 1024),
      args: args.join(" "),
    }));

async function memory() {
  const { workerPid } = await stack.status();
  const all = processes();
  const children = all.filter(({ parent }) => parent === workerPid);
  const sandbox = children
    .filter(({ args }) => args.includes("/sandbox/"))
    .reduce((sum, { megabytes }) => sum + megabytes, 0);
  return { worker: all.find(({ pid }) => pid === workerPid)!.megabytes, sandbox, children: children.length };
}

const COUNT = 'return (await sql({ query: "SELECT count(*) AS n, count(DISTINCT n) AS different FROM t" }))[0];';
const insert = 'sql({ query: "INSERT INTO t VALUES (?)", params: [n] })';

test(
  "10,000 inserts in sequence each happen once, in flat time and memory",
  async () => {
    const source = `await sql({ query: "CREATE TABLE t (n)" });
    for (let n = 1; n <= 10_000; n++) { await ${insert}; if (n % 1000 === 0) console.log(n); } ${COUNT}`;
    const turn = await stack.client.startScript(source, { workspace: tempFolder(), yes: true });
    const marks: { ms: number; worker: number; sandbox: number }[] = [];
    let last = Date.now();
    turn.on("log", async ({ at }) => {
      marks.push({ ms: (at - last) / 1000, ...(await memory()) });
      last = at;
    });
    expect((await turn.result()).value).toEqual({ n: 10_000, different: 10_000 });
    report(
      `for each thousand, ms a call / worker MB / sandbox MB: ${marks.map(({ ms, worker, sandbox }) => `${ms.toFixed(1)}/${worker}/${sandbox}`).join(" ")}`,
    );
  },
  HOUR,
);

test(
  "20,000 inserts in one Promise.all each happen once",
  async () => {
    const since = Date.now();
    const source = `await sql({ query: "CREATE TABLE t (n)" }); await Promise.all(Array.from({ length: 20_000 }, (_, n) => ${insert})); ${COUNT}`;
    expect((await stack.script(source)).value).toEqual({ n: 20_000, different: 20_000 });
    report(`${((Date.now() - since) / 20_000).toFixed(1)} ms a call, then ${JSON.stringify(await memory())}`);
  },
  HOUR,
);

test(
  "a script reads 1 GB, and is replayed after it",
  async () => {
    const workspace = tempFolder();
    writeFileSync(join(workspace, "mb"), "0123456789abcde\n".repeat(65_536));
    const source =
      'let size = 0; for (let n = 0; n < 1024; n++) size += (await read_file({ path: "mb" })).length; await mkdir({ path: "end" }); return size;';
    const peak = await memory();
    const before = JSON.stringify(peak);
    const sampler = setInterval(async () => {
      const now = await memory().catch(() => peak);
      Object.assign(peak, { worker: Math.max(peak.worker, now.worker), sandbox: Math.max(peak.sandbox, now.sandbox) });
    }, 500);
    try {
      const { sessionId } = await stack.script(source, { workspace, yes: false });
      await stack.kill("worker");
      await stack.client.approve(sessionId);
      expect((await (await stack.client.attach(sessionId)).result()).value).toBe(2 ** 30);
    } finally {
      clearInterval(sampler);
    }
    report(`MB before ${before}, at the peak ${JSON.stringify(peak)}`);
  },
  HOUR,
);

test(
  "200 sessions at once all finish correctly, while a heavy script is still at work",
  async () => {
    const source =
      'for (;;) { const until = Date.now() + 2000; while (Date.now() < until); await stat({ path: "." }); }';
    const heavy = await stack.client.startScript(source, { workspace: tempFolder() });
    const workspace = tempFolder();
    const { client } = await stack.model(({ prompt, lastResult }) =>
      lastResult
        ? says(lastResult)
        : runs(
            `for (const step of "abc") await shell({ command: "echo " + step + " >> ${prompt}" }); return await read_file({ path: "${prompt}" }) + "${prompt}"`,
          ),
    );
    const since = Date.now();
    const names = Array.from({ length: 200 }, (_, n) => `session${n}`);
    const results = await Promise.all(names.map((name) => client.run(name, { workspace, yes: true })));
    expect(results.map(({ text }) => text)).toEqual(names.map((name) => `a\nb\nc\n${name}`));
    expect(names.map((name) => linesOf(join(workspace, name)).join(""))).toEqual(names.map(() => "abc"));
    report(`${((Date.now() - since) / 1000).toFixed(0)} s for all, then ${JSON.stringify(await memory())}`);
    expect((await stack.client.show(heavy.sessionId)).state).toBe("running");
    expect((await stack.client.cancel(heavy.sessionId)).state).toBe("cancelled");
  },
  HOUR,
);

test(
  "1,000 parked sessions hold no isolate or process",
  async () => {
    await stack.kill("worker");
    const workspace = tempFolder();
    // Each would hold 8 MB, so a thousand live isolates could not hide.
    const park = () =>
      stack.script('const ballast = new Uint8Array(8e6).fill(1); await mkdir({ path: "d" }); return ballast.length', {
        workspace,
        yes: false,
      });
    const first = await park();
    const before = await memory();
    for (let batch = 0; batch < 111; batch++) {
      const results = await Promise.all(Array.from({ length: 9 }, park));
      expect(results.map(({ state }) => state)).toEqual(Array(9).fill("waiting"));
    }
    await until(async () => (await memory()).sandbox < before.sandbox + 400);
    const after = await memory();
    expect(after.children).toBeLessThanOrEqual(before.children);
    report(`MB with one ${JSON.stringify(before)}, with a thousand ${JSON.stringify(after)}`);
    await stack.client.approve(first.sessionId);
    expect((await (await stack.client.attach(first.sessionId)).result()).value).toBe(8e6);
  },
  HOUR,
);
