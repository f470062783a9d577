import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { ToolError, TransientError } from "../../../activities/engine/tool.ts";
import { createDriver, recordingTool, serveLedger } from "../../support/driver.ts";
import { untilCrash } from "../../support/host.ts";

let fault: (args: any) => void = () => {};
const send = recordingTool("send", (args) => (fault(args), { receipt: args.n }));
const driver = await createDriver([send.tool]);

const range = (count: number, from = 1) => Array.from({ length: count }, (_, index) => from + index);
const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const sent = () => send.calls.map(({ n }) => n);

async function start(files?: Record<string, string>) {
  send.calls.length = 0;
  fault = () => {};
  const session = await driver.session(files);
  return { ...session, read: (path: string) => readFileSync(join(session.workspace, path), "utf8") };
}

/** Sends 1 to `count`, and has a bug at `bug`. */
const loop = (count: number, bug = 0, args = "{ n }") =>
  `for (let n = 1; n <= ${count}; n++) {\n if (n === ${bug}) throw new Error("bug");\n await send(${args});\n}\nreturn "done";`;
const amend = (source: string, words = "amend") => `// @${words}\n${source}`;

describe("300 requests with a bug at item 140", () => {
  test("a script that only reads, a stopped fix and an amend send each once", async () => {
    const server = await serveLedger();
    const session = await driver.session({ "a.txt": "a" }, { policy: { allow: [`web_fetch(${server.host})`] } });
    const post = (body: string) => `await web_fetch({ url: "${server.url}/refunds", method: "POST", body: ${body} });`;
    const job = (bug: number) =>
      `for (let n = 1; n <= 300; n++) { if (n === ${bug}) throw new Error("bug"); ${post("{ key: crypto.randomUUID(), order: n }")} }`;

    const failed = await session.run(job(140));
    expect(failed.report).toContain(
      `web_fetch × 139, POST ${server.url}/refunds: order=1; order=2; order=3; order=4; order=5; … 131 more …; order=137; order=138; order=139`,
    );
    expect(failed.report).toContain("first line:\n// @amend\n");
    await session.run('return read_file({ path: "a.txt" })');
    const previous = await session.run(
      'return (await previous_results({ name: "web_fetch" })).map((call) => call.arguments.body.order)',
    );
    expect(previous.value).toEqual(range(139));

    const stopped = await session.run(
      `for (let n = 1; n <= 300; n++) try { ${post("{ key: crypto.randomUUID(), order: n }")} } catch {}`,
    );
    expect(stopped).toMatchObject({
      state: "failed",
      error: { name: "WouldRepeat" },
      report: expect.stringContaining("`// @amend`"),
    });
    expect(server.received).toHaveLength(139);

    const amended = await session.run(amend(job(0)));
    expect(amended).toMatchObject({
      state: "completed",
      reused: 139,
      report: expect.stringContaining("reused 139 finished calls"),
    });
    expect(server.received.map(({ order }) => order)).toEqual(range(300));
    expect((await session.events("tool_result")).filter((event) => event.reused)).toHaveLength(139);
    // The ledger has closed.
    expect((await session.run(post("{ order: 301 }"))).state).toBe("completed");
    expect((await session.run(amend(job(0)))).error.message).toContain("nothing to amend");
  });
});

describe("an amend sends each item once", () => {
  test("when the failing item is sent by a script of its own first", async () => {
    const session = await start();
    await session.run(loop(30, 14));
    expect((await session.run("await send({ n: 14 })")).error.name).toBe("WouldRepeat");
    await session.run(amend("await send({ n: 14 })", "repeat"));
    expect((await session.run(amend(loop(30)))).reused).toBe(14);
    expect(sent()).toEqual(range(30));
  });

  test("when the fix has a second bug, or one before its first call", async () => {
    const session = await start();
    const args = "{ n, id: crypto.randomUUID(), at: Date.now() }";
    await session.run(loop(30, 14, args));
    expect((await session.run(amend(loop(30, 20, args)))).report).toContain("send × 19");
    await session.run(amend(loop(30, 1, args)));
    expect((await session.run(amend(loop(30, 0, args)))).reused).toBe(19);
    expect(sent()).toEqual(range(30));
  });

  test.each([
    ["adds a step at the top", `await send({ n: 0 });\n${loop(30)}`, range(31, 0)],
    ["reorders the items", "for (let n = 30; n >= 1; n--) await send({ n });", range(30)],
    ["uses Promise.all", "await Promise.all(Array.from({ length: 30 }, (_, i) => send({ n: i + 1 })));", range(30)],
  ])("when the fix %s", async (_, fix, expected) => {
    const session = await start();
    await session.run(loop(30, 14));
    expect(await session.run(amend(fix))).toMatchObject({ state: "completed", reused: 13 });
    expect(sorted(sent())).toEqual(expected);
  });

  test("when random ids were drawn in the order in which parallel calls happened to end", async () => {
    const session = await start();
    const job = (bug: boolean) =>
      `await Promise.all([1, 2, 3, 4].map(async (n) => { await send({ n }); await send({ n: n + 10, id: crypto.randomUUID() }); }));
       if (${bug}) throw new Error("bug"); await send({ n: 99 });`;
    await session.run(job(true), { pick: (count) => count - 1 });
    expect((await session.run(amend(job(false)))).reused).toBe(8);
    expect(sorted(sent())).toEqual([1, 2, 3, 4, 11, 12, 13, 14, 99]);
  });

  test("when a person corrects the input file, and resumes the unchanged script", async () => {
    const session = await start({ "rows.csv": "1\n2\nthree\n4" });
    const job = `for (const row of (await read_file({ path: "rows.csv" })).split("\\n")) {
      await send({ n: JSON.parse(row) }); await shell({ command: "echo " + row + " >> log" }); }`;
    await session.run(job);
    writeFileSync(join(session.workspace, "rows.csv"), "1\n2\n3\n4");
    expect(await session.resume()).toMatchObject({ state: "completed", reused: 4 });
    expect([sent(), session.read("log")]).toEqual([range(4), "1\n2\n3\n4\n"]);
  });

  test("when the script itself had changed what it read", async () => {
    const session = await start({ "in/1": "", "in/2": "", "in/3": "", count: "0" });
    const job = (bug: number) => `await mkdir({ path: "done" });
      for (const { name } of await list_directory({ path: "in" })) {
        if (+name === ${bug}) throw new Error("bug");
        await send({ n: +name });
        await store("total", (await load("total") ?? 0) + 1);
        await write_file({ path: "count", content: String(+(await read_file({ path: "count" })) + 1) });
        await move({ from: "in/" + name, to: "done/" + name });
      } return load("total");`;
    await session.run(job(3));
    expect(await session.run(amend(job(0)))).toMatchObject({ state: "completed", value: 3 });
    expect([sent(), session.read("count")]).toEqual([[1, 2, 3], "3"]);
  });

  test("when other scripts have failed with effects before and since", async () => {
    const session = await start();
    await session.run('await write_file({ path: "old", content: "x", append: true }); throw new Error("given up");');
    await session.run(loop(5, 3, "{ n, id: crypto.randomUUID() }"), { input: { job: true } });
    await session.run('await write_file({ path: "debug", content: "y" }); JSON.parse("{");');
    const amended = await session.run(amend(loop(5, 0, "{ n, id: crypto.randomUUID() }").replace('"done"', "input")));
    expect([amended.value, sent()]).toEqual([{ job: true }, range(5)]);
  });

  test("when it was cancelled", async () => {
    const session = await start();
    await session.run(loop(10), { until: () => send.calls.length === 4 });
    expect((await session.cancel()).report).toContain("send × 4: n=1; n=2; n=3; n=4");
    expect((await session.resume()).reused).toBe(4);
    expect(sent()).toEqual(range(10));
  });

  test("in Python", async () => {
    const session = await start();
    const job = (bug: number) =>
      `import time, uuid\nfor n in range(1, 11):\n    assert n != ${bug}\n    await send(n=n, id=str(uuid.uuid4()), at=time.time())\n`;
    expect((await session.run(job(6), { language: "python" })).report).toContain("\n# @amend\n");
    expect((await session.run(job(0), { language: "python" })).error.name).toBe("WouldRepeat");
    expect((await session.run(`# @amend\n${job(0)}`, { language: "python" })).reused).toBe(5);
    expect(sent()).toEqual(range(10));
  });

  test.each(["before-commit", "after-commit"])("when the worker dies %s, in its walk and after it", async (point) => {
    const session = await start();
    await session.run(loop(8, 5, "{ n, at: Date.now() }"));
    const services = driver.dyingAt(point);
    const fix = amend(`await send({ n: 0 });\n${loop(8, 0, "{ n, at: Date.now() }")}`);
    await session.run(fix, { until: () => true });
    for (let step = 0; step < 3; step++) {
      await untilCrash(session.drive({ services }));
      await session.loseIsolate();
    }
    expect(await session.drive()).toMatchObject({ state: "completed", reused: 4 });
    expect(sorted(sent())).toEqual(range(9, 0));
  });
});

describe("an amend does nothing, and shows why,", () => {
  test("if it rewords what was sent, until it is forced", async () => {
    const session = await start();
    await session.run(loop(30, 14, '{ n, text: "Helo" }'));
    const fix = loop(30, 0, '{ n, text: "Hello" }');
    const refused = await session.run(amend(fix));
    expect(refused).toMatchObject({ error: { name: "AmendRefused" }, reused: 0 });
    expect(refused.report).toContain('Before: send({"n":1,"text":"Helo"})\nNow:    send({"n":1,"text":"Hello"})');
    expect(send.calls).toHaveLength(13);
    expect((await session.run(amend(fix, "amend force"))).state).toBe("completed");
    expect(send.calls).toHaveLength(43);
  });

  test("if a refund in a catch block is no longer asked for", async () => {
    const session = await start();
    fault = ({ step }) => {
      if (step === "ship") throw new ToolError("No stock");
    };
    const job =
      'await send({ step: "charge" }); try { await send({ step: "ship" }); } catch (error) { await send({ step: "refund" }); throw error; }';
    await session.run(job);
    fault = () => {};
    expect((await session.run(amend(job))).report).toMatch(/no longer asks for 1 call[^]*refund/);
    expect(send.calls).toEqual([{ step: "charge" }, { step: "refund" }]);
  });

  test("if it drops a finished call and has no new one", async () => {
    const session = await start();
    await session.run(loop(5, 3));
    expect((await session.run(amend("await send({ n: 1 })"))).error.name).toBe("AmendRefused");
  });

  test("if it changes a file that a finished command then uploaded, unless that is fresh", async () => {
    const session = await start();
    const job = (text: string, upload: string, end = "") =>
      `await write_file({ path: "a", content: "${text}" }); await ${upload}; ${end}`;
    const upload = 'shell({ command: "cat a >> uploaded" })';
    await session.run(job("old", upload, 'throw new Error("bug")'));
    expect((await session.run(amend(job("new", upload)))).report).toContain("would then skip shell: cat a >> uploaded");
    expect(session.read("a")).toBe("old");
    await session.run(amend(job("new", `fresh(() => ${upload})`)));
    expect(session.read("uploaded")).toBe("oldnew");
  });

  test("if a result that runs again leads it off the path that the walk foresaw", async () => {
    const session = await start({ Makefile: "build:\n\t@cat version\n", version: "1" });
    const job = (bug: number) =>
      `const { stdout } = await shell({ command: "make build" });\n${loop(5, bug, "{ n, version: stdout }")}`;
    await session.run(job(3));
    writeFileSync(join(session.workspace, "version"), "2");
    expect((await session.run(amend(job(0)))).error.name).toBe("AmendRefused");
    expect(sent()).toEqual([1, 2]);
  });
});

test("a call that was rightly made three times is made twice more for five", async () => {
  const session = await start();
  await session.run(loop(5, 4, "{ n: 7 }"));
  await session.run(amend(loop(5, 0, "{ n: 7 }")));
  expect(sent()).toEqual([7, 7, 7, 7, 7]);
});

test("appends are reused, unless the amend writes their file anew", async () => {
  const session = await start();
  const job = (title: string, bug: number) =>
    `await write_file({ path: "out", content: "${title}" });
     for (const n of [1, 2, 3, 4]) { if (n === ${bug}) throw new Error("bug"); await write_file({ path: "out", content: " " + n, append: true }); }`;
  await session.run(job("a", 3));
  await session.run(amend(job("b", 4)));
  expect(session.read("out")).toBe("b 1 2 3");
  expect((await session.run(amend(job("b", 0)))).reused).toBe(4);
  expect(session.read("out")).toBe("b 1 2 3 4");
});

describe("an uncertain call", () => {
  async function interrupted() {
    const session = await start();
    fault = ({ n }) => {
      if (n === 3) throw new TransientError("The connection dropped");
    };
    const job = "const all = []; for (const n of [1, 2, 3, 4]) all.push((await send({ n })).receipt); return all;";
    const failed = await session.run(job);
    fault = () => {};
    return { session, job, failed };
  }

  test("is not sent by an amend until it is resolved as not done", async () => {
    const { session, job, failed } = await interrupted();
    expect(failed.account.uncertain).toEqual([
      { id: expect.any(String), tool: "send", summary: 'send: {"n":3}', cause: "OutcomeUnknown" },
    ]);
    expect((await session.run("return previous_results()")).value.at(-1)).toEqual({
      name: "send",
      arguments: { n: 3 },
      value: null,
      uncertain: "OutcomeUnknown",
    });
    expect((await session.run(amend(job))).error.name).toBe("OutcomeUnknown");
    expect(sent()).toEqual([1, 2]);
    await expect(session.resolve({ call: "other", done: false })).rejects.toThrow('no uncertain call "other"');
    expect(await session.resolve({ done: false })).toEqual(failed.account.uncertain[0]);
    expect(await session.events("resolution")).toMatchObject([{ by: "ada", done: false }]);
    expect((await session.run(amend(job))).value).toEqual([1, 2, 3, 4]);
    expect(sent()).toEqual([1, 2, 3, 4]);
  });

  test("gets the result that a person supplies", async () => {
    const { session, job } = await interrupted();
    await session.resolve({ done: true, value: { receipt: "by hand" } });
    expect((await session.run(amend(job))).value).toEqual([1, 2, "by hand", 4]);
    expect(sent()).toEqual([1, 2, 4]);
  });

  test("includes a POST that got a 504, also inside a loop of retries, while a 4xx runs again", async () => {
    let statuses = { 2: 504, 3: 422 };
    const server = await serveLedger(({ n }) => statuses[n] ?? 200);
    const session = await driver.session({}, { policy: { allow: [`web_fetch(${server.host})`] } });
    const job = (tries: number) => `for (const n of [1, 2, 3]) for (let i = 0; i < ${tries}; i++)
      if ((await web_fetch({ url: "${server.url}", method: "POST", body: { n } })).ok) break;`;
    const batch = await session.run(job(1));
    expect(batch).toMatchObject({ state: "completed", report: expect.stringContaining("status 504") });
    statuses = {} as any;
    await session.run(amend(job(3)));
    expect(server.received).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    await session.resolve({ done: false });
    await session.run(amend(job(3)));
    expect(server.received).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, { n: 2 }]);
  });
});

test("editing, building and testing again needs no first line", async () => {
  const session = await start({
    "a.txt": "bad",
    Makefile: "build:\n\t@echo b >> log\ntest:\n\t@echo t >> log; grep -q good a.txt\n",
  });
  const job = (
    from: string,
    to: string,
  ) => `await edit_file({ path: "a.txt", old_string: "${from}", new_string: "${to}" });
    await shell({ command: "git status; ls | head" }); await shell({ command: "make build", check: true }); await shell({ command: "make test", check: true });`;
  expect((await session.run(job("bad", "worse"))).state).toBe("failed");
  expect((await session.run(job("worse", "good"))).state).toBe("completed");
  expect(session.read("log")).toBe("b\nt\nb\nt\n");
});

test("a repeat is found before the script's first effect, and only the same command is one", async () => {
  const session = await start();
  await session.run('await shell({ command: "echo 1 >> log" }); throw new Error("bug");');
  const again = await session.run(
    'await shell({ command: "echo 0 >> log" }); await shell({ command: "echo 1 >> log" });',
  );
  expect([again.error.name, session.read("log")]).toEqual(["WouldRepeat", "1\n"]);
  expect((await session.run('await shell({ command: "echo 2 >> log" });')).state).toBe("completed");
});

test("other calls to the same tool go through with previous_results, and after the next turn", async () => {
  const session = await start();
  await session.run(loop(5, 3));
  await session.run(
    "const done = (await previous_results()).map((call) => call.arguments.n); for (const n of [1, 2, 3]) if (!done.includes(n)) await send({ n });",
  );
  await session.run("await send({ n: 4 });");
  expect((await session.run("await send({ n: 1 });")).error.name).toBe("WouldRepeat");
  expect(sent()).toEqual([1, 2, 3, 4]);
});

test("an amend reuses answers, a person's denials and timers, and asks nobody again", async () => {
  const session = await start();
  const job = (end: string) =>
    `await sleep(30); const first = await settle(send({ n: 1 })); await send({ n: 2 }); ${end} return first.ok;`;
  await session.run(job('throw new Error("bug");'), { yes: false });
  await session.deny();
  await session.drive();
  await session.approve();
  await session.drive();
  expect(await session.run(amend(job("")), { yes: false })).toMatchObject({
    state: "completed",
    value: false,
    reused: 1,
  });
  expect(sent()).toEqual([2]);
  expect((await session.events("tool_result")).filter(({ reused }) => reused).map(({ name }) => name)).toEqual([
    "sleep",
    "send",
    "send",
  ]);
});

test.each([
  [
    "typescript",
    "await Promise.all([fresh(async () => { await send({ n: 1 }); await send({ n: 2 }); }), (async () => { await send({ n: 3 }); await send({ n: 4 }); })()]);\nawait send({ n: 5 });\n",
    "throw new Error();",
  ],
  [
    "python",
    "import asyncio\nasync def pair(n):\n    await send(n=n)\n    await send(n=n + 1)\nawait asyncio.gather(fresh(lambda: pair(1)), pair(3))\nawait send(n=5)\n",
    "assert False",
  ],
])("fresh covers every call of its block and no other, in %s", async (language, job, bug) => {
  const session = await start();
  await session.run(job + bug, { language });
  send.calls.length = 0;
  await session.run(job, { language, directive: "amend" });
  expect(sent()).toEqual([1, 2]);
});

test("a dry run sorts the calls and changes nothing", async () => {
  const session = await start();
  fault = ({ n }) => {
    if (n === 3) throw new ToolError("No");
  };
  await session.run(loop(5));
  const preview = await session.previewAmend("for (const n of [2, 3, 4]) await send({ n });");
  const numbers = (calls: any[]) => calls.map((call) => call.arguments.n);
  expect([preview.reused, preview.runAgain, preview.new, preview.noLongerMade].map(numbers)).toEqual([
    [2],
    [3],
    [4],
    [1],
  ]);
  expect([preview.refusal, sent()]).toEqual([expect.stringContaining("--force"), [1, 2]]);
});
