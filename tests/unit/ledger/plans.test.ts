import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { abridge } from "../../../activities/engine/calls/describe.ts";
import { SandboxDied } from "../../../sandbox/engine.ts";
import { createDriver, recordingTool, serveLedger } from "../../support/driver.ts";
import { untilCrash } from "../../support/host.ts";

const send = recordingTool("send");
const create = recordingTool("create", () => ({ id: "real" }));
const typed = recordingTool("typed", () => ({ id: 42, ok: true }), {
  output: z.object({ id: z.number(), ok: z.boolean() }),
});
const driver = await createDriver([send.tool, create.tool, typed.tool]);

const summaries = (plan: any) => plan.calls.map(({ summary, firm }) => (firm ? summary : `later ${summary}`));

describe.each(["typescript", "python"])("in %s", (language) => {
  const pick = (typescript: string, python: string) => (language === "python" ? python : typescript);

  async function start(source: string, files?: Record<string, string>, settings?: object) {
    send.calls.length = 0;
    const session = await driver.session(files, settings);
    const waiting = await session.run(source, { language, yes: false });
    const path = (name: string) => join(session.workspace, name);
    const approvePlan = async (options = {}) => {
      await session.approve({ plan: (await session.plan()).id, by: "ada", ...options });
      return session.drive();
    };
    return { ...session, waiting, path, approvePlan };
  }
  const sendRows = pick(
    'for (const row of (await read_file({ path: "rows.csv" })).split("\\n")) await send({ row });',
    'for row in (await read_file(path="rows.csv")).split("\\n"):\n    await send(row=row)',
  );

  test("500 calls in sequence from a CSV file take one approval", async () => {
    const rows = Array.from({ length: 500 }, (_, index) => `${index}`);
    const session = await start(sendRows, { "rows.csv": rows.join("\n") });
    expect(session.waiting.pending).toMatchObject([
      { plan: { complete: true, counts: [{ tool: "send", count: 500 }], later: 0 } },
    ]);
    expect(send.calls).toEqual([]);
    expect((await session.approvePlan()).state).toBe("completed");
    expect(send.calls.map(({ row }) => row)).toEqual(rows);
    expect(await session.events("approval")).toHaveLength(1);
    const decisions = await session.events("decision");
    expect(new Set(decisions.map(({ by, plan }) => `${by} ${plan}`))).toEqual(
      new Set([`ada ${session.waiting.pending[0].plan.id}`]),
    );
    expect(decisions).toHaveLength(500);
  });

  test("a row that changes after the plan asks again, and so does a second call where the plan holds one", async () => {
    const source = pick('await send({ row: "start" });\n', 'await send(row="start")\n') + sendRows;
    const session = await start(source, { "rows.csv": "a\nb" });
    writeFileSync(session.path("rows.csv"), "a\na\nB");
    const second = await session.approvePlan();
    expect([second.pending[0].arguments, send.calls]).toEqual([{ row: "a" }, [{ row: "start" }, { row: "a" }]]);
    expect(summaries(await session.plan())).toEqual(['send: {"row":"a"}', 'send: {"row":"B"}']);
  });

  test.each(["create", "typed"])(
    "a call that depends on the result of %s is not firm, and asks in a second plan",
    async (tool) => {
      const source = pick(
        `const { id } = await ${tool}({}); await send({ id }); await send({ id: 0 });`,
        `made = await ${tool}()\nawait send(id=made["id"])\nawait send(id=0)`,
      );
      const session = await start(source);
      expect((await session.plan()).calls.map(({ firm }) => firm)).toEqual([true, false, true]);
      await session.approvePlan();
      const id = tool === "create" ? "real" : 42;
      expect((await session.plan()).calls).toMatchObject([
        { arguments: { id }, firm: true, verdict: "ask" },
        { verdict: "allow" },
      ]);
      expect((await session.approvePlan()).state).toBe("completed");
      expect(send.calls).toEqual([{ id }, { id: 0 }]);
    },
  );

  test("a file is written, read back and edited in the plan only, and a person's edit makes that change ask again", async () => {
    const source = pick(
      `await write_file({ path: "new/a.txt", content: "one\\n" });
       await edit_file({ path: "new/a.txt", old_string: await read_file({ path: "new/a.txt" }), new_string: "two\\n" });
       await edit_file({ path: "b.txt", old_string: "b", new_string: (await glob({ pattern: "new/*" }))[0] });`,
      `await write_file(path="new/a.txt", content="one\\n")
await edit_file(path="new/a.txt", old_string=await read_file(path="new/a.txt"), new_string="two\\n")
await edit_file(path="b.txt", old_string="b", new_string=(await glob(pattern="new/*"))[0])`,
    );
    const session = await start(source, { "b.txt": "b\n" });
    const diffs = (await session.plan()).calls.map(({ preview }) => preview.split("@@\n")[1]);
    expect(diffs).toEqual(["+one\n", "-one\n+two\n", "-b\n+new/a.txt\n"]);
    expect(readdirSync(session.workspace)).toEqual(["b.txt"]);
    writeFileSync(session.path("b.txt"), "b\nmine\n");
    const again = await session.approvePlan();
    expect(again.pending).toMatchObject([{ tool: "edit_file", preview: expect.stringContaining(" mine") }]);
    expect(readFileSync(session.path("new/a.txt"), "utf8")).toBe("two\n");
    await session.approve();
    expect((await session.drive()).state).toBe("completed");
  });

  test("a denied call shows as denied and stays so, as does one that is struck out", async () => {
    const source = pick(
      'await send({ n: 1 }); await settle(shell({ command: "rm -r x" })); await settle(send({ n: 2 })); await send({ n: 3 });',
      'await send(n=1)\nawait settle(shell(command="rm -r x"))\nawait settle(send(n=2))\nawait send(n=3)',
    );
    const session = await start(source, { x: "" }, { policy: { deny: ["shell(rm *)"] } });
    expect((await session.plan()).calls.map(({ verdict }) => verdict)).toEqual(["ask", "deny", "ask", "ask"]);
    const { report } = await session.approvePlan({ strike: [2] });
    expect([send.calls, existsSync(session.path("x"))]).toEqual([[{ n: 1 }, { n: 3 }], true]);
    expect(report).toMatch(/2 calls of this script were refused[^]*rm -r x[^]*struck/);
  });

  test("an endless loop of effects gives an incomplete plan", async () => {
    const session = await driver.session();
    const source = pick(
      "for (;;) await Promise.all(Array.from({ length: 3000 }, () => send({})));",
      "import asyncio\nwhile True:\n    await asyncio.gather(*[send() for n in range(300)])",
    );
    const plan = await session.planScript(source, { language });
    expect([plan.complete, plan.reason, plan.calls.length]).toEqual([false, expect.stringContaining("10,000"), 10_000]);
  });

  test("a call asks again if its tool is redefined after the approval", async () => {
    const session = await start(sendRows, { "rows.csv": "a\nb" });
    await session.approve({ plan: (await session.plan()).id });
    const index = driver.tools.indexOf(send.tool);
    driver.tools[index] = { ...send.tool, revision: "new code" };
    // A new input makes the worker ask for the session's tools again, as a restart would.
    await driver.store.inputs.add(session.sessionId, "restart", { kind: "resume" }, []);
    const { state, pending } = await session.drive();
    driver.tools[index] = send.tool;
    expect([state, pending.length, send.calls]).toEqual(["waiting", 1, []]);
  });

  test.each(["before-commit", "after-commit", "before-claim"])(
    "each grant is used once if the worker dies %s",
    async (point) => {
      const session = await start(sendRows, { "rows.csv": "a\na\nb" });
      await session.loseIsolate();
      await session.approve({ plan: (await session.plan()).id });
      for (let round = 0; round < 2; round++) {
        await untilCrash(session.drive({ services: driver.dyingAt(point) }));
        await session.loseIsolate();
      }
      expect((await session.drive()).state).toBe("completed");
      expect(send.calls).toEqual([{ row: "a" }, { row: "a" }, { row: "b" }]);
    },
  );
});

test("a script with one effect has a plan, but its request shows none", async () => {
  const session = await driver.session();
  const { pending } = await session.run("await send({})", { yes: false });
  expect([pending[0].plan, await session.events("plan"), (await session.plan()).calls.length]).toEqual([
    undefined,
    [],
    1,
  ]);
});

test("a dry run gives the plan, and the id, that the real run then has", async () => {
  const session = await driver.session({ a: "1" });
  const source =
    'await shell({ command: "cp a b" }); await sleep(86_400_000); await remove({ path: "a" }); await send({ at: Date.now() });';
  const plan = await session.planScript(source);
  expect(summaries(plan)).toEqual(["shell: cp a b", "remove: a", expect.stringContaining("later send")]);
  expect([readdirSync(session.workspace), await session.events()]).toEqual([["a"], []]);
  const fixed = source.replace("Date.now()", "1");
  const { id } = await session.planScript(fixed);
  await session.run(fixed, { yes: false });
  expect((await session.plan()).id).toBe(id);
});

test("later reads see the moves, removals and appends of a walk", async () => {
  const session = await driver.session({ "a/1.txt": "one\n", "a/2.txt": "two\n" });
  const plan = await session.planScript(`
    await move({ from: "a", to: "b" });
    await remove({ path: "b/2.txt" });
    await write_file({ path: "b/1.txt", content: "more\\n", append: true });
    await mkdir({ path: "b/c" });
    await send({
      list: (await list_directory({ path: "b" })).map(({ name }) => name),
      glob: await glob({ pattern: "**/*.txt" }),
      grep: await grep({ pattern: "o" }),
      size: (await stat({ path: "b/1.txt" })).size,
      gone: (await settle(read_file({ path: "a/1.txt" }))).error?.code,
    });`);
  expect(plan.calls.at(-1).arguments).toEqual({
    list: ["1.txt", "c"],
    glob: ["b/1.txt"],
    grep: [
      { path: "b/1.txt", line: 1, text: "one" },
      { path: "b/1.txt", line: 2, text: "more" },
    ],
    size: 9,
    gone: "ENOENT",
  });
});

test("parallel edits of one file take one approval", async () => {
  const session = await driver.session({ a: "1 2 3" });
  await session.run(
    'await Promise.all(["1", "2", "3"].map((n) => edit_file({ path: "a", old_string: n, new_string: n + n })));',
    { yes: false },
  );
  expect(await session.approve({ plan: (await session.plan()).id })).toHaveLength(3);
  expect((await session.drive()).state).toBe("completed");
  expect(readFileSync(join(session.workspace, "a"), "utf8")).toBe("11 22 33");
});

test("a walk makes a remote read once, and only if it is firm and needs no approval", async () => {
  const server = await serveLedger((_, path) => (path === "/orders" ? [1, 2] : 200));
  const source = `await send({});
    const orders = await (await fetch("${server.url}/orders")).json();
    const { id } = await create({});
    await fetch("${server.url}/item/" + id);
    if (Array.isArray(orders)) for (const n of orders) await send({ n });`;
  const allowed = await driver.session({}, { policy: { allow: [`web_fetch(${server.host})`] } });
  await allowed.run(source, { yes: false });
  expect(summaries(await allowed.plan())).toEqual(["send", "create", 'send: {"n":1}', 'send: {"n":2}']);
  expect(server.reads).toEqual(["/orders"]);
  expect((await allowed.events("tool_result")).filter(({ walk }) => walk)).toHaveLength(1);
  const asking = await driver.session();
  expect(summaries(await asking.planScript(source)).slice(0, 2)).toEqual([
    "send",
    `web_fetch: GET ${server.url}/orders`,
  ]);
  expect(server.reads).toEqual(["/orders"]);
});

test("an approval of one write ends when the file changes, and a plan that was answered cannot be approved", async () => {
  const session = await driver.session({ a: "old" });
  const first = await session.run('await write_file({ path: "a", content: "new" }); await send({});', { yes: false });
  const { id } = await session.plan();
  await session.approve();
  writeFileSync(join(session.workspace, "a"), "mine");
  const { pending } = await session.drive();
  expect(pending).toMatchObject([{ preview: expect.stringContaining("-mine") }]);
  await expect(session.approve({ request: first.pending[0].id })).rejects.toThrow("no pending approval");
  await expect(session.approve({ plan: id })).rejects.toThrow(`no plan "${id}"`);
});

test("--yes leaves a decision for each call, and a refusal that the script caught is still reported", async () => {
  const server = await serveLedger();
  const session = await driver.session();
  const { report } = await session.run(
    `await send({}); try { await fetch("${server.url}"); } catch { return "The server is down"; }`,
  );
  expect(await session.events("decision")).toMatchObject([
    { tool: "send", approved: true, yes: true },
    { tool: "web_fetch" },
  ]);
  expect(report).toMatch(/The server is down\n\n1 call of this script was refused[^]*loopback address/);
});

test("shortened arguments keep their types, and say what they leave out", () => {
  const items = Array.from({ length: 500 }, (_, id) => ({ id, note: "x".repeat(200) }));
  const short: any = abridge({ customer: "c", items });
  expect([short.customer, short.items[0].id, short.items.at(-1)]).toEqual(["c", 0, "… 490 more"]);
  expect(short.items[0].note).toMatch(/^x+…$/);
  expect(JSON.stringify(short).length).toBeLessThan(2500);
});

test("once a script has a process of its own, neighbours that keep killing the shared one do not fail it or its plan", async () => {
  const { sandbox } = driver.services;
  const doomed = { react: () => Promise.reject(new SandboxDied("A neighbour killed it.", false)), dispose() {} };
  const start = (program, options) => (options?.alone ? sandbox.start(program, options) : doomed);
  const services = { ...driver.services, sandbox: { ...sandbox, start } };
  const session = await driver.session();
  const waiting = await session.run("await send({ row: 1 }); await send({ row: 2 });", { yes: false, services });
  expect(waiting).toMatchObject({
    state: "waiting",
    pending: [{ plan: { complete: true, counts: [{ tool: "send", count: 2 }] } }],
  });
});
