// Amends and plans as a person meets them in the commands.
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { builtFile } from "../../core/host/paths.ts";
import { finalizers, tempFolder } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { describeWithTmux, openWindow } from "../support/tmux.ts";

const stack = useStack();
const job = (bug: number) => `for (const n of [1, 2, 3, 4]) {
  if (n === ${bug}) throw new Error("bug");
  await write_file({ path: "log", content: n + "\\n", append: true });
}`;

test("a failed script names its amend, which is previewed, run, marked and replayed", async () => {
  const cwd = tempFolder({ "my job.ts": job(3) });
  const cli = (...args: string[]) => stack.cli(args, { cwd });
  const failed = await cli("run-script", "my job.ts", "--yes", "--id", "job");
  expect(failed.stderr).toMatch(/Done:\n {2}write_file × 2[^]*\n {2}perdure amend job 'my job.ts' --yes\n/);
  expect(failed.stderr).not.toContain("accepted by");

  writeFileSync(join(cwd, "my job.ts"), "missing()");
  expect((await cli("amend", "job", "my job.ts")).stderr).toMatch(/write_file × 2[^]*perdure amend job/);
  expect((await cli("resume", "job")).stderr).toContain("nothing to resume: the last script was refused");
  expect((await cli("show", "job", "--script")).stdout).toBe("missing()\n");

  writeFileSync(join(cwd, "my job.ts"), job(0));
  expect((await cli("amend", "job", "my job.ts", "--dry-run")).stdout).toMatch(/^2 reused, 2 new\n/);
  expect((await cli("amend", "job", "my job.ts", "--yes")).stderr).toMatch(/log \(reused\)[^]*reused 2 finished calls/);
  expect(linesOf(join(cwd, "log"))).toEqual(["1", "2", "3", "4"]);
  expect(await stack.client.metrics("job")).toMatchObject({ calls: 4, reused: 2 });
  const spans = (await cli("trace", "job", "--json")).json;
  expect(spans.filter((span: any) => span.attributes["perdure.reused"])).toHaveLength(2);
  expect((await cli("replay", "job")).code).toBe(0);
  expect((await cli("resume", "job")).stderr).toContain("nothing to resume: the last turn completed");
});

test("a walk's read is counted apart, and an uncertain call is listed until it is resolved", async () => {
  let posts = 0;
  const server = createServer(({ method }, response) =>
    response.writeHead(method === "POST" && ++posts === 1 ? 504 : 200).end("ok"),
  );
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  finalizers.push(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as any).port}/`;
  const source = `await mkdir({ path: "a" });
    await web_fetch({ url: "${url}" });
    if ((await web_fetch({ url: "${url}", method: "POST" })).status !== 200) throw new Error("no");`;
  const cwd = tempFolder({
    "pay.ts": source,
    "config.json": JSON.stringify({ policy: { allow: [`web_fetch(${new URL(url).host})`] } }),
  });
  const cli = (...args: string[]) => stack.cli(args, { cwd });
  await cli("run-script", "pay.ts", "--id", "pay", "--config", "config.json");
  await cli("approve", "pay", "--plan", (await cli("plan", "pay", "--json")).json.id);
  const { account } = (await cli("attach", "pay", "--json")).json;
  expect(await stack.client.metrics("pay")).toMatchObject({ calls: 3, walkReads: 1 });
  expect((await cli("replay", "pay")).code).toBe(0);
  const { id } = account.uncertain[0];
  expect((await cli("show", "pay")).stdout).toMatch(
    new RegExp(`read ahead[^]*status 504[^]*resolve pay ${id} --retry`),
  );
  expect((await cli("resolve", "pay", "--done", id)).code).toBe(2);
  expect((await cli("resolve", "pay", id, "--retry")).stdout).toContain("perdure resume pay");
  expect((await cli("show", "pay")).stdout).not.toContain("perdure resolve");
  expect([(await cli("resume", "pay", "--yes")).code, posts]).toEqual([0, 2]);
});

test("with no terminal, a plan is shown and approved with a call struck out, and requests as a list", async () => {
  const cwd = tempFolder({ "m.ts": 'await Promise.allSettled(["a", "b", "c"].map((path) => mkdir({ path })));' });
  const cli = (...args: string[]) => stack.cli(args, { cwd });
  const { id } = (await cli("run-script", "m.ts", "--plan", "--json")).json;
  expect((await cli("run-script", "m.ts", "--id", "m")).stderr).toContain("perdure plan m\n");
  expect((await cli("plan", "m")).stdout).toMatch(new RegExp(`^Plan ${id}: 3 folders\n1\\. mkdir: a`));
  await cli("approve", "m", "--plan", id, "--strike", "2");
  await cli("attach", "m");
  expect(readdirSync(cwd).sort()).toEqual(["a", "c", "m.ts"]);

  const { pending } = (await cli("run-script", "m.ts", "--id", "n", "--json")).json;
  const { json } = await cli("approve", "n", pending[0].id, pending[2].id, "--json");
  expect(json.pending).toMatchObject([{ id: pending[1].id }]);
});

describeWithTmux("in a terminal", () => {
  test("a file whose last run failed is offered as an amend, whose plan takes one answer", async () => {
    const cwd = tempFolder({ "job.ts": job(0) });
    await stack.script(job(2), { workspace: cwd, name: "job.ts" });
    const command = [process.execPath, builtFile("client/cli/main.js"), "run-script", "job.ts"];
    const window = openWindow(command, { env: stack.env, cwd });
    await window.shows("[a]mend that run");
    window.enter("a");
    await window.shows(/: 3 writes[^]*"plan", or for this call alone/);
    window.enter("plan");
    await window.shows("exit code 0");
    expect(linesOf(join(cwd, "log"))).toEqual(["1", "2", "3", "4"]);
  });
});
