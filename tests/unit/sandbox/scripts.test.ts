import { describe, expect, test } from "@jest/globals";
import { compile, declare, drive, errorOf, run, sandbox, valueOf } from "./harness.ts";

const failing = () => {
  throw Object.assign(new Error("echo: no such thing"), { name: "ToolError", code: "ENOENT" });
};

describe("the forms that scripts come in", () => {
  test.each([
    ["a return", "const a = await echo({ n: 3 });\nreturn a.n"],
    ["a last expression", "const a = 1\na + 2 // sum"],
    ["a last expression before a helper", "three()\nfunction three() { return 3 }"],
    ["a fence", "```typescript\nreturn 3\n```\n"],
    ["a BOM, CRLF and a #! line", "\ufeff#!/usr/bin/env node\r\nconst a = 3\r\nreturn a\r\n"],
    ["a call of main", "async function main() { await sleep(5); return 3 }\nmain();"],
    ["main with a catch", "const main = async () => 3\nmain().catch(console.error)"],
    ["void main()", "async function main() { await sleep(5); return 3 }\nvoid main()"],
    ["main that is never called", "async function main() { return 3 }"],
    ["a default export", "export default async function () { return 3 }"],
    ["a named default export", "export default async function job() { return 3 }"],
    ["a default export by name", "const job = () => 3\nexport default job"],
    ["a bare function", "async () => { return 3 }"],
    ["an immediate function", "(async () => 3)()"],
    ["exports, enums and types", "export enum E { A = 3 }\nexport interface I {}\nexport const a = E.A\nexport {}\na"],
    ["text outside ASCII", "const 検索 = '😀é'\n検索.length"],
    ["a late import", "return path.join('a', 'b').length\nimport path from 'node:path'"],
    ["require", "const { join } = require('path'); join('a', 'b').length"],
    ["a dynamic import", "(await import('node:path')).join('a', 'b').length"],
    ["names that shadow globals", "const input = 1, module = 1, echo = 1; input + module + echo"],
    ["async iteration", "async function* g() { yield 1; yield 2 }\nlet n = 0\nfor await (const x of g()) n += x\nn"],
  ])("%s", async (_, source) => expect(await valueOf(source)).toBe(3));

  test("an empty script gives null, and input is a global", async () => {
    expect(await valueOf("")).toBeNull();
    expect(await valueOf("input.a", { input: { a: [1] } })).toEqual([1]);
  });
});

describe("calls", () => {
  test("Promise.all asks for all its calls in one turn", async () => {
    const { turns, end } = await run("await Promise.all([1, 2, 3].map((n) => echo({ n })))");
    expect(turns[0].reaction.asked).toEqual([1, 2, 3].map((n, id) => ({ id, name: "echo", args: { n } })));
    expect(end.value).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test("awkward names each reach their own tool, in any order of the list", async () => {
    const names = ["get-user", "get.user", "get_user", "delete", "then", "2fa", "検索", "__proto__", "name", 'a"b'];
    const functions = [...names.map((name) => declare(["mcp", "a-b", name])), declare("fetch"), declare("class")];
    const { dialect } = await import("../../../sandbox/typescript/dialect.ts");
    const written = functions.map((tool) => dialect.callName(tool, functions));
    const reversed = functions.toReversed();
    expect(functions.map((tool) => dialect.callName(tool, reversed))).toEqual(written);
    const original = names.map((name) => `mcp["a-b"][${JSON.stringify(name)}]`);
    const { calls } = await run([...written, ...original].map((name) => `await ${name}({})`).join("\n"), { functions });
    const paths = functions.map(({ path }) => path.join("."));
    expect(calls.map(({ name }) => name)).toEqual([...paths, ...paths.slice(0, names.length)]);
  });

  test("a function can be chosen at run time", async () => {
    const { calls } = await run("await mcp[input[0]][input[1]]({}); await process.wait()", {
      input: ["my-server", "get-sum"],
    });
    expect(calls.map(({ name }) => name)).toEqual(["mcp.my-server.get-sum", "process.wait"]);
  });

  test("a failed call is an Error with its name and code, and fails the script at its line", async () => {
    const caught = "try { await echo() } catch (e) { return [e instanceof Error, e.name, e.code] }";
    expect(await valueOf(caught, { answer: failing })).toEqual([true, "ToolError", "ENOENT"]);
    const source =
      "```ts\nimport {\n join } from 'path'\ntype A = 1\nasync function f() {\n  await sleep(1)\n  await echo()\n}\nawait f()\n```";
    const error = { name: "ToolError", message: "echo: no such thing", code: "ENOENT", line: 7 };
    expect(await errorOf(source, { answer: failing })).toEqual(error);
  });

  test.each([
    ["\n\nJSON.parse('{')", { name: "SyntaxError", line: 3 }],
    ["const a: any = null\nawait sleep(1)\na.b", { name: "TypeError", line: 3 }],
    ["new WeakRef({})", { message: expect.stringContaining("would not replay") }],
    ["throw { why: 1 }", { name: "Error", message: '{"why":1}' }],
    ["setTimeout(() => {\n throw new Error('late') }, 1); await sleep(9)", { message: "late", line: 2 }],
    ["const f = () => f(); f()", { name: "RangeError", line: 1 }],
    ["await echo({ n: 0 / 0 })", { message: "echo: n is NaN, which JSON cannot hold." }],
    ["await (echo as any)('a')", { message: expect.stringContaining("await echo({ … })") }],
    ["return { text: read_file({ path: 'a' }) }", { message: expect.stringContaining("`await read_file(…)`") }],
    ["`${read_file({ path: 'a' })}`", { message: expect.stringContaining("`await read_file(…)`") }],
    ["(process as any).env.HOME", { message: expect.stringContaining("printenv") }],
    ["(require('fs') as any).readFileSync('a')", { message: expect.stringContaining("await read_file({ path })") }],
    ["require('child' + '_process')", { message: expect.stringContaining("await shell(") }],
    ["await fetch('http://example.test')", { message: expect.stringContaining("needs the function web_fetch") }],
  ])("%j fails", async (source, error) => expect(await errorOf(source)).toMatchObject(error));

  test("a failure may be awaited late, but one that is never handled fails the script", async () => {
    const late = "const p = (async () => echo())(); await sleep(1); try { await p } catch { return 'caught' }";
    expect(await valueOf(late, { answer: failing })).toBe("caught");
    const never = "[1].forEach(async () => {\n await echo() }); return 1";
    expect(await errorOf(never, { answer: failing })).toMatchObject({ code: "ENOENT", line: 2 });
  });

  test("settle keeps successes beside failures", async () => {
    const [good, bad] = await valueOf("settle([sleep(1).then(() => 1), echo()])", { answer: failing });
    expect([good, bad]).toMatchObject([
      { ok: true, value: 1 },
      { ok: false, error: { code: "ENOENT" } },
    ]);
  });

  test("a promise that can never settle leaves no end and nothing asked", async () => {
    expect(await run("await new Promise(() => {})")).toMatchObject({ end: undefined, calls: [] });
  });
});

describe("timers", () => {
  test("durations are whole, finite and not negative", async () => {
    const { calls } = await run("for (const ms of [-5, NaN, 1.2, Infinity]) await sleep(ms)");
    expect(calls.map(({ args }: any) => args.ms)).toEqual([0, 0, 2, 100 * 365 * 86_400_000]);
  });

  test("a cleared timer is withdrawn, and an interval repeats", async () => {
    const { turns, end } = await run(`
      let n = 0
      clearTimeout(setTimeout(() => (n = 100), 5))
      await new Promise((done) => { const t = setInterval(() => { if (++n === 3) { clearInterval(t); done(0) } }, 5) })
      n`);
    expect(turns[0].reaction.withdrawn).toEqual([0]);
    expect(end.value).toBe(3);
  });
});

describe("values", () => {
  const source = `
    const loop: any = { name: "a" }; loop.self = loop
    const shared = [1]
    const value = [new Map([["k", new Set([1])]]), new Map([[{}, 1]]), 5n, 2n ** 70n, new RangeError("r"),
      new Uint8Array([1, 2]), loop, [shared, shared], NaN, new Date(0), /x/g, undefined];`;
  const readable = [
    { k: [1] },
    [[{}, 1]],
    5,
    "1180591620717411303424",
    { name: "RangeError", message: "r" },
    [1, 2],
    { name: "a", self: "[Circular]" },
    [[1], [1]],
    "NaN",
    "1970-01-01T00:00:00.000Z",
    "/x/g",
    null,
  ];

  test("results and logs stay readable", async () => {
    const { end, logs } = await run(
      `${source} console.log(value); console.error("%s is", "it", 1n, new Error("e")); value`,
    );
    expect(end.value).toEqual(readable);
    expect(logs).toEqual([JSON.stringify(readable), "it is 1 Error: e"]);
  });

  test("a logged promise names the missing await", async () => {
    expect((await run("console.log([echo()])")).logs[0]).toContain("`await echo(…)`");
  });

  test("stored values keep their types in the next script", async () => {
    const kept = new Map();
    const answer = ({ name, args: { key, ...entry } }: any) =>
      name === "store" ? void kept.set(key, entry) : name === "load" ? kept.get(key) : [...kept.keys()];
    await valueOf(`${source} class P { x = 1 }; await store("v", [...value, new P(), new URL("http://a.test/")])`, {
      answer,
    });
    const checks = `const v = await load("v")
      return [v[0].get("k").has(1), v[3] === 2n ** 70n, v[4] instanceof Error, v[5] instanceof Uint8Array,
        v[6].self === v[6], Number.isNaN(v[8]), v[9].getTime() === 0, v[12].x === 1, v[13].host === "a.test",
        (await load("other")) === undefined, (await stored()).join() === "v"]`;
    expect(await valueOf(checks, { answer })).toEqual(Array(11).fill(true));
    expect((await errorOf("await store('f', { run() {} })")).message).toMatch(/^store: .*function.*value\.run/);
  });

  test("a script that changes prototypes still gives a well-formed reaction", async () => {
    const { calls } = await run(
      "(Array.prototype as any).toJSON = () => 1; JSON.stringify = () => '}'; await echo({ a: 1 })",
    );
    expect(calls).toEqual([{ id: 0, name: "echo", args: { a: 1 } }]);
  });
});

describe("the platform", () => {
  test.each([
    `const u = new URL("../b c?x=1#h", "https://é.test:8/a/b/"); u.searchParams.append("q", "a&é"); u.port = "9"; return [u.href, u.origin, [...u.searchParams], URL.canParse("no")]`,
    `const q = new URLSearchParams({ b: "1", a: "2" }); q.append("b", "3"); q.set("b", "4"); q.sort(); return [String(q), q.size, q.get("z")]`,
    `return [[...new TextEncoder().encode("é😀\\ud800")], new TextDecoder().decode(new Uint8Array([195, 169, 255]))]`,
    `let name; try { atob("*") } catch (e) { name = e.name } return [btoa("é"), atob("6Q=="), name]`,
    `return [Buffer.from("é").toString("base64"), Buffer.from("c3a9", "hex").toString(), Buffer.byteLength("😀"), Buffer.concat([Buffer.from("a"), Buffer.from([98])]).toString()]`,
    `const a = { m: new Map([[1, new Date(5)]]) }, b = structuredClone(a); return [a.m === b.m, b.m.get(1).getTime()]`,
  ])("agrees with Node on %s", async (source) => {
    expect(await valueOf(source)).toEqual(JSON.parse(JSON.stringify(new Function(source)())));
  });

  test("has ES2024, and paths that start from the workspace", async () => {
    const source = `import path from "path"
      const { promise, resolve } = Promise.withResolvers(); resolve(1)
      return [Object.groupBy([1, 2, 3], (n) => n % 2), await promise, path.resolve("a"), path.parse("a/b.c").name]`;
    expect(await valueOf(source)).toEqual([{ 0: [2], 1: [1, 3] }, 1, "/work space/a", "b"]);
  });

  test("has nothing that escapes the limits or replay", async () => {
    const names = ["WebAssembly", "WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics", "connect"];
    expect(await valueOf("input.filter((name) => name in globalThis)", { input: names })).toEqual([]);
    expect(await valueOf("new ArrayBuffer(1, { maxByteLength: 1e9 }).maxByteLength")).toBe(1);
  });
});

describe("replay", () => {
  const source = `
    const start = Date.now()
    let spins = 0
    while (Date.now() < start + 5) spins++
    const winner = await Promise.race([sleep(9), echo({ id: crypto.randomUUID() })])
    const format = new Intl.DateTimeFormat("en", { second: "numeric", fractionalSecondDigits: 3 })
    class Later extends Date {}
    return { start, spins, winner, random: Math.random(), rest: [new Date(), new Later(), Date(), performance.now(),
      new (new Date(0).constructor as any)(), format.format(), format.formatToParts()] }`;

  test("gives the same reactions from the recorded clock", async () => {
    const before = Date.now();
    const program = await compile(source);
    const { turns, end } = await drive(program);
    expect(end.value.start).toBeGreaterThanOrEqual(before);
    expect(end.value.winner.id).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
    expect(turns[0].reaction.clock.length).toBeLessThanOrEqual(7);
    const again = sandbox.start(JSON.parse(JSON.stringify(program)), { alone: true });
    for (const { delivery, reaction } of turns) {
      expect(await again.react({ ...delivery, clock: reaction.clock })).toEqual(reaction);
    }
    again.dispose();
  });

  test("the zone and the locale are the same on every machine", async () => {
    expect(await valueOf("[new Date(0).getHours(), (1234.5).toLocaleString()]")).toEqual([0, "1,234.5"]);
  });

  test("the seed decides random numbers", async () => {
    const [a, b, c] = await Promise.all(["a", "a", "b"].map((seed) => valueOf("Math.random()", { seed })));
    expect(a).toBe(b);
    expect(a).not.toBe(c);
  });

  test("the order of a delivery decides a race", async () => {
    const program = await compile("Promise.race([echo(), echo()])");
    for (const order of [
      [0, 1],
      [1, 0],
    ]) {
      const machine = sandbox.start(program);
      await machine.react({ settled: [] });
      const { end } = await machine.react({ settled: order.map((id) => ({ id, outcome: { ok: true, value: id } })) });
      expect(end).toEqual({ ok: true, value: order[0] });
      machine.dispose();
    }
  });
});
