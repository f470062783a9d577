import { beforeAll, describe, expect, test } from "@jest/globals";
import { backtestScript } from "../../../activities/engine/walk/backtest.ts";
import { backtestOf, joinScripts } from "../../../core/backtest.ts";
import { recordsOfRun } from "../../../core/host/jobs/records.ts";
import { readPastScript } from "../../../sandbox/past-script.ts";
import { createDriver, recordingTool, serveLedger } from "../../support/driver.ts";
import { NEVER } from "../../support/host.ts";

const mail = recordingTool("mail", ({ to }) => ({ ticket: `t-${to}` }));
const upsert = recordingTool("upsert", undefined, { effects: ["network"], recovery: "repeat" });
let driver: Awaited<ReturnType<typeof createDriver>>;
beforeAll(async () => void (driver = await createDriver([mail.tool, upsert.tool])));

/** Runs each script in one session. Returns a backtest against that session, with or without the tool `mail` at hand. */
async function record(sources: string[], files = {}, allow: string[] = []) {
  const language = "typescript";
  const { store, services } = driver;
  const session = await driver.session(files, { policy: { allow } });
  await session.emit("paid", 7);
  for (const source of sources) await session.run(source, { language, input: { n: 2 } });
  if (sources.at(-1)!.includes("ask_user")) await session.cancel();
  const whole = await services.toolboxes.inspect((await store.sessions.get(session.sessionId))!);
  const { journal, startedAt } = (await recordsOfRun(store.events.read(session.sessionId)))[0];
  const past = (await readPastScript(store.records.readChain(journal), startedAt))!;
  return async (source: string, { knowsMail = true } = {}) => {
    const { surface, context } = whole;
    const prepared: any = await services.sandbox.prepare({
      ...context,
      language,
      source,
      input: null,
      seed: "00",
      surface,
    } as any);
    expect(prepared.error).toBeUndefined();
    const toolbox = {
      context,
      tools: new Map([...whole.tools].filter(([name]) => knowsMail || !/mail|upsert/.test(name))),
    };
    return joinScripts("run", [
      await backtestScript({ sandbox: services.sandbox, toolbox, signal: NEVER }, prepared.program, past),
    ]);
  };
}

describe("against a run that reads a service and a file, and then posts, mails and appends", () => {
  let api: Awaited<ReturnType<typeof serveLedger>>;
  let source: string;
  let backtest: Awaited<ReturnType<typeof record>>;
  const edited = (from: string, to: string) => {
    expect(source).toContain(from);
    return backtest(source.replace(from, to));
  };

  beforeAll(async () => {
    api = await serveLedger((_, path) => (path === "/orders" ? [1, 2, 3] : 200));
    source = `const url = "${api.url}";
      const orders = await (await fetch(url + "/orders")).json();
      const name = await read_file({ path: "name.txt" });
      await Promise.all(orders.map(async (order) => {
        const body = JSON.stringify({ order, cents: order * 100, key: crypto.randomUUID(), at: Date.now() });
        const { id } = await (await fetch(url + "/sync", { method: "POST", body })).json();
        await mail({ to: id, at: Date.now() });
      }));
      await write_file({ path: "log.txt", content: "a", append: true });
      await write_file({ path: "log.txt", content: "b", append: true });
      return [name, input.n, await read_file({ path: "log.txt" })];`;
    backtest = await record([source], { "name.txt": "shop" }, [`web_fetch(${api.host})`]);
  });

  test("the same script, and one that is only written otherwise, are the same, and no tool runs", async () => {
    const before = [api.received.length, api.reads.length, mail.calls.length];
    expect(await backtest(source)).toMatchObject({ verdict: "same", effects: 8, reason: null });
    expect(await backtest(source, { knowsMail: false })).toMatchObject({ verdict: "same", effects: 8 });
    expect(await edited("const name", "console.log(Date.now()); await sleep(0); const name")).toMatchObject({
      verdict: "same",
    });
    expect([api.received.length, api.reads.length, mail.calls.length]).toEqual(before);
  });

  test("a changed effect shows with both its forms, and what follows from its result does not", async () => {
    const { verdict, differences } = await edited("order * 100", "order === 2 ? 199 : order * 100");
    expect(verdict).toBe("differs");
    expect(differences).toMatchObject([
      { kind: "changed", before: expect.stringContaining(":200,"), after: expect.stringContaining(":199,") },
    ]);
  });

  test.each([
    ["dropped", "await mail({ to: id, at: Date.now() });", "", 3],
    ["added", "return [", 'await shell({ command: "touch x" }); return [', 1],
    ["result", "input.n", "input.n + 1", 1],
    ["result", "return [", 'throw new Error("no"); return [', 1],
  ])("an edit is reported as %s", async (kind, from, to, count) => {
    expect((await edited(from, to)).differences.map((each) => each.kind)).toEqual(Array(count).fill(kind));
  });

  test("two changes to one file in another order differ", async () => {
    const swapped = source.replace(/content: "([ab])"/g, (_, letter) => `content: "${letter === "a" ? "b" : "a"}"`);
    expect(await backtest(swapped)).toMatchObject({ differences: [{ kind: "reordered" }, { kind: "reordered" }] });
  });

  test.each([
    ['"/orders"', '"/orders?all"', "reads something new: web_fetch: GET"],
    ["return [", 'void read_file({ path: "other.txt" }); return [', "other.txt"],
    ["return [", 'await Promise.race([fetch(url + "/ping").catch(() => {}), sleep(5)]); return [', "/ping"],
    ["return [", "await Promise.all([...Array(11_000).keys()].map((ms) => sleep(ms))); return [", "more than 10,0"],
  ])("an edit from %s to %s cannot be judged", async (from, to, reason) => {
    expect(await edited(from, to)).toMatchObject({
      verdict: "unjudged",
      differences: [],
      reason: expect.stringContaining(reason),
    });
  });

  test("a read that has moved past a change of its file cannot be judged", async () => {
    const read = 'await read_file({ path: "log.txt" })';
    const hoisted = source.replace(read, "log").replace("await write_file", `const log = ${read}; await write_file`);
    expect(await backtest(hoisted)).toMatchObject({
      verdict: "unjudged",
      reason: expect.stringContaining("moves read_file"),
    });
  });
});

test("the effects that an amend reused count, also of a tool that is not at hand", async () => {
  const send = 'await mail({ to: "ada" });';
  const backtest = await record([`${send} throw new Error("bug");`, `// @amend\n${send} return 1;`]);
  expect(await backtest(`${send} return 1;`, { knowsMail: false })).toMatchObject({ verdict: "same", effects: 1 });
  expect(await backtest("return 1;", { knowsMail: false })).toMatchObject({ differences: [{ kind: "dropped" }] });
});

test("effects in another order are the same only within a batch, or on different files", async () => {
  const steps = [
    'await write_file({ path: "a", content: "" });',
    'await write_file({ path: "b", content: "" });',
    'await shell({ command: "cp b c" });',
    'await shell({ command: "rm b" });',
    'await mail({ to: "ada" });',
    'await mail({ to: "bob" });',
  ];
  const backtest = await record([`${steps.join("")} return 1;`]);
  const verdicts: string[] = [];
  for (const at of [0, 1, 2, 3, 4])
    verdicts.push((await backtest(`${steps.toSpliced(at, 2, steps[at + 1], steps[at]).join("")} return 1;`)).verdict);
  expect(verdicts).toEqual(["same", "unjudged", "unjudged", "unjudged", "same"]);
});

test("an edit that drops what may be an effect, or could miss an event, cannot be judged", async () => {
  const source = 'await upsert({}); return await wait_for_event({ name: "paid", timeout: 60 });';
  const backtest = await record([source]);
  for (const knowsMail of [true, false])
    expect((await backtest(source.replace("await upsert({});", ""), { knowsMail })).reason).toMatch(
      /leaves out upsert/,
    );
  expect((await backtest(source.replace("60", "1"))).reason).toMatch(/another timeout/);
  expect((await backtest(source.replace("60", "600"))).verdict).toBe("same");
});

test("a run that was amended in a later lap still starts with its first", async () => {
  const source =
    "if (input.n === 3) throw new Error(); await mail(input); if (input.n < 4) await continue_with({ n: input.n + 1 });";
  const session = await driver.session();
  await session.run(source, { input: { n: 1 } });
  await session.run("return 1;");
  await session.run(source.replace("=== 3", "=== 0"), { directive: "amend" });
  const inputs: unknown[] = [];
  for (const { journal } of await recordsOfRun(driver.store.events.read(session.sessionId)))
    inputs.push((await readPastScript(driver.store.records.readChain(journal), 0))!.journal[0].program.input);
  expect(inputs).toEqual([1, 2, 3, 4].map((n) => ({ n })));
});

test("a run that was cancelled cannot be judged", async () => {
  const source = 'await ask_user({ question: "Go on?" }).catch(() => {}); await mail({ to: "ada" });';
  expect(await (await record([source]))(source)).toMatchObject({ verdict: "unjudged", differences: [] });
});

test("no runs are no proof", () => {
  expect(backtestOf([]).verdict).toBe("unjudged");
});
