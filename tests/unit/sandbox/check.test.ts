import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { Checker } from "../../../sandbox/typescript/checker.ts";
import { tempFolder } from "../../support/basics.ts";
import { compile, declare, drive, object, prepare, refusalOf, valueOf } from "./harness.ts";

describe("the check accepts what would run", () => {
  test.each([
    "function f(a, { b }) { return a + b }\nlet later; const list = []; list.push(1); f(later, { b: list })",
    "try {} catch (e) { e.message; e.code; e.stderr }",
    "try {} catch (e: unknown) { e.message; (e as NodeJS.ErrnoException).code }",
    "const o = {}; o['a'] = 1; o.b = 2; for (const k in o) o[k]++",
    "const o = { a: 1 }; o.b = 2; o.b + 1",
    "const m = new Map<string, number[]>(); m.get('a').push(1); for (const n of m.get('a')) n; 'a'.match(/a/)[0]",
    "await read_file({ path: ['a'].find(Boolean) }); await read_file({ path: 'a', limit: undefined })",
    "parseInt(new Map<string, string>().get('a')); new Date(['a'].at(0))",
    "const dates = [new Date()]; dates.sort((a, b) => a - b)",
    "const state = { best: null, all: [] }; state.best = 5; state.all.push(1); state.all.map((x) => x.y)",
    "const args = { order: 'asc' }; await sort(args)",
    "Object.entries(await echo()).map(([k, v]) => v.size + 1).sort((a, b) => b - a)",
    "const totals = [{ k: 'a' }].reduce((all, { k }) => ({ ...all, [k]: 1 }), {}); Object.values(totals).map((n) => n * 2)",
    "const flat = [[1]].reduce((all, x) => all.concat(x), [])",
    "function f(a, b) {} f(1)",
    "const rows = [['a', 1]]; new Map(rows); rows.map(([k, v]) => k.trim() + Math.round(v))",
    "(await Promise.allSettled([echo()])).map((r) => r.value)",
    "await new Promise((resolve) => { setTimeout(resolve, 1); resolve() })",
    "interface Row { a: 1 }; const row: Row = { a: 1 }; await echo(row)",
    "for (const r of await settle([read_file({ path: 'a' })])) r.ok ? r.value.length : r.error.message",
    "import * as fs from 'fs/promises'; import { promises } from 'node:fs'; JSON.parse(await fs.readFile('a')); promises.stat",
    "const e = new Error('x'); e.status = 1; throw e",
    "[1, 2].map(String).map(parseFloat); isNaN('a'); parseInt(1.5)",
    "let found = false; [1].forEach(() => { found = true }); if (found === true) return 1",
  ])("%s", async (source) => expect(await refusalOf(source)).toBe("accepted"));
});

describe("the check refuses, and says what to write", () => {
  const READ = "Signature: read_file(args: {path: string, limit?: number}): Promise<string>";
  test.each([
    ["\nawait read_file({ path: 'a', limt: 1 })", ["line 2, column 30", "limt", READ]],
    ["```ts\n'😀'; return read_file({ pth: 'a' })\n```", ["line 2, column 26", READ]],
    ["await read_file({})", ["'path' is missing", READ]],
    ["await read_file()", [READ]],
    ["return “a”", ["column 8", "curly quote"]],
    ["await read_file('a.txt')", [READ]],
    ["await read_file({ path: 'a' }, 'utf8')", [READ]],
    ["await read_file({ path: 1 })", [READ]],
    ["await read_file({ path: undefined })", [READ]],
    ["await read_file({ path: 'a', limit: null })", ["'null'", READ]],
    ["await read_file({ path: 'a', limit: input ? 1 : null })", ["null", READ]],
    ["await Promise.all(['a'].map((path) => read_file({ path, limt: 1 })))", [READ]],
    ["const read = read_file; await read({ path: 'a', limt: 1 })", ["limt"]],
    ["await sort({ order: 'up' })", ['"asc"|"desc"']],
    ["await read_fiel({ path: 'a' })", ["line 1, column 7", "Did you mean read_file?", READ]],
    ["await get_sum({ a: 1 })", ["Did you mean mcp.my_server.get_sum?"]],
    ["await mcp.my_server.getSum({})", ["Did you mean mcp.my_server.get_sum?", "a: number"]],
    ["await mcp['my-server']['get-sun']({})", ["Did you mean mcp.my_server.get_sum?"]],
    ["await mcp['my-server']['get-sum']({ a: 1, b: 2, c: 3 })", ["Signature: mcp.my_server.get_sum"]],
    ["await mcp.jira.search({})", ["There is no mcp.jira. mcp has: my_server."]],
    ["await frobnicate()", ["Cannot find name 'frobnicate'"]],
    ["await show_plan({})", ["show_plan is a tool", "Call it directly"]],
    ["const text = read_file({ path: 'a' })\ntext.split(',')", ["write `await read_file({ path: 'a' })`"]],
    ["read_file({ path: 'a' }).length", ["write `await read_file({ path: 'a' })`"]],
    ["JSON.parse(read_file({ path: 'a' }))", ["write `await read_file({ path: 'a' })`"]],
    ["for (const x of echo()) x", ["write `await echo()`"]],
    ["const { a } = echo()", ["write `await echo()`"]],
    ["const rows = echo(); rows[0]", ["write `await echo()`"]],
    ["import fs from 'fs'; fs.readFileSync('a')", ["`await read_file({ path })`"]],
    ["import { writeFileSync } from 'node:fs'", ["`await write_file({ path, content })`"]],
    ["const fs = require('fs'); fs.existsSync('a')", ["settle(stat({ path }))"]],
    ["const { readdirSync } = require('node:fs')", ["list_directory"]],
    ["import fs from 'fs'; fs.readFile('a', () => {})", ["`await read_file({ path })`"]],
    ["fs.readFileSync('a')", ["`await read_file({ path })`"]],
    ["import { execSync } from 'node:child_process'", ["await shell({ command"]],
    ["require('child_process')", ["await shell({ command"]],
    ["process.env.HOME", ["printenv"]],
    ["process.exit(1)", ["`return value`"]],
    ["process.wiat()", ["process has: wait"]],
    ["const { get_sum } = mcp.my_server; await get_sum({ a: 1, b: 2, c: 3 })", ["Signature: mcp.my_server.get_sum"]],
    ["const server = mcp.my_server; await server.get_sum({ a: 1, b: null })", ["Signature: mcp.my_server.get_sum"]],
    ["const a = ;", ["line 1, column 11"]],
    ["return 1 }); (function () {", ["line 1"]],
    ["\nnamespace N { export const a = 1 }", ["line 2"]],
    ["missing;".repeat(20), ["12 more problems"]],
  ])("%j", async (source, parts) => {
    const message = await refusalOf(source);
    for (const part of parts) expect(message).toContain(part);
  });

  test("a refusal describes the function, unless that would crowd out its arguments", async () => {
    const input = object({ timeout: { type: "number", description: "seconds" } });
    const refusal = (description: string) =>
      refusalOf("await wait({ ms: 1 })", { functions: [{ ...declare("wait", input), description }] });
    expect(await refusal("Waits.")).toMatch(/wait\(args: \{\/\* seconds \*\/ timeout: number\}\).*\n\/\/ Waits\.$/);
    expect(await refusal("Waits. ".repeat(500))).toMatch(/wait\(args: \{timeout: number\}\): Promise<any>$/);
  });

  test("a learned shape never refuses a script, and a declared one does", async () => {
    const shape = object({ id: { type: "number" } });
    const source = "(await get()).name";
    expect(await refusalOf(source, { functions: [{ ...declare("get"), learnedOutput: shape }] })).toBe("accepted");
    expect(await refusalOf(source, { functions: [declare("get", true, shape)] })).toContain("'name' does not exist");
  });

  test("oversized and very deep scripts get an answer", async () => {
    expect(await refusalOf(" ".repeat(4_000_001))).toContain("longer than");
    expect(await valueOf(`1${"+1".repeat(5000)}`)).toBe(5001);
  });

  test("checks that overlap keep their own scripts", async () => {
    const values = await Promise.all([1, 2, 3, 4].map((n) => valueOf(`${n}`)));
    expect(values).toEqual([1, 2, 3, 4]);
  });
});

describe("libraries", () => {
  const workspace = tempFolder({
    "node_modules/shout/package.json": '{ "name": "shout", "type": "module", "main": "index.js" }',
    "node_modules/shout/index.js": "export default (text) => text.toUpperCase(); export const version = 1",
    "node_modules/shout/index.d.ts": "export default function (text: string): string; export const version: number",
    "node_modules/untyped/index.js": "module.exports = async () => process.env.NODE_ENV && 'ran'",
    "node_modules/native/index.js": "module.exports = require('node:child_process')",
  });
  const options = { workspace, settings: { imports: ["shout", "untyped", "native", "absent", "yaml"] } };

  test("listed packages run, with their types", async () => {
    const source = "import shout from 'shout'; import run from 'untyped'; [shout('a'), await run()]";
    expect(await valueOf(source, options)).toEqual(["A", "ran"]);
    expect(await refusalOf("import shout from 'shout'; shout(1)", options)).toContain("'number' is not assignable");
    expect(await valueOf("import { parse } from 'yaml'; parse('a: [1, b]')", options)).toEqual({ a: [1, "b"] });
  });

  test.each([
    ["import x from 'lodash'", "Allowed imports: node:fs/promises, node:path, node:crypto, shout, untyped"],
    ["await import('./local.ts')", 'cannot import "./local.ts"'],
    ["import 'shout/../native'", "cannot import"],
    ["import x from 'native'", "only pure JavaScript"],
    ["import x from 'absent'", "is not installed"],
  ])("%s is refused before the run", async (source, part) => {
    expect(await prepare(source, options)).toMatchObject({ error: { message: expect.stringContaining(part) } });
  });

  test.each([
    "import type { secret } from 'FILE'; const a: typeof secret = 1",
    "const a: typeof import('FILE').secret = 1",
    "export { secret } from 'FILE'",
    "/// <reference path='FILE' />\n",
  ])("%j cannot quote a file through a type error", async (source) => {
    const file = join(tempFolder({ "a.ts": "export const secret = 'hidden'" }), "a.ts");
    const message = await refusalOf(`${source.replace("FILE", file)}; import 'shout'`, options);
    expect(message).toContain("cannot import");
    expect(message).not.toContain("hidden");
  });

  test("an upgrade reaches new scripts and their check, and not a parked one", async () => {
    const parked = await compile("import { version } from 'shout'; version", options);
    for (const [file, line] of [
      ["index.js", "export const added = 5"],
      ["index.d.ts", "export const added: 5"],
    ]) {
      const path = join(workspace, "node_modules/shout", file);
      writeFileSync(path, `${readFileSync(path, "utf8").replace("= 1", "= 2")}; ${line}`);
    }
    expect(await valueOf("import { version, added } from 'shout'; [version, added]", options)).toEqual([2, 5]);
    expect((await drive(parked)).end.value).toBe(1);
  });
});

test("each of many checks at once sees its own functions, and so does the next that has the same", async () => {
  const checker = new Checker();
  const setting = { key: "", folder: "/checks", packages: [] };
  const codesOf = async (source: string, declarations: string) =>
    (await checker.check({ source, declarations, setting })).semantic.map(({ code }) => code);
  const numbers = Array.from({ length: 20 }, (_, n) => n);
  try {
    for (const wanted of [3, 18]) {
      // An empty script with no functions changes no file.
      expect(await codesOf("", "")).toEqual([]);
      const found = await Promise.all(numbers.map((n) => codesOf(`f(${wanted})`, `declare function f(n: ${n}): void`)));
      expect(found).toEqual(numbers.map((n) => (n === wanted ? [] : [2345])));
    }
  } finally {
    checker.close();
  }
});
