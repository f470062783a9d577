// How a generated script is written in each language. Both keep a `trace` of all that they see, and return it.
import { SEEN } from "./calls.js";

export const BUG = "The intended bug";

function print(value, seen) {
  if (value === SEEN) return seen;
  if (typeof value !== "object" || Array.isArray(value)) return JSON.stringify(value);
  return `{ ${Object.entries(value).map(([key, item]) => `"${key}": ${print(item, seen)}`)} }`;
}

const TYPESCRIPT_OPENING = `
const trace: string[] = [String(Math.random())];
const racers: Promise<unknown>[] = [];
async function must(label: string, call: Promise<unknown>) {
  try {
    const value = String(await call);
    trace.push(label + "=ok", value.startsWith("got:") ? value : "", String(Date.now() % 1000));
  } catch (error: any) {
    trace.push(label + "=" + error.name);
    throw error;
  }
}
const may = (label: string, call: Promise<unknown>) => must(label, call).catch(() => {});
async function race(runs: Promise<void>[]) {
  racers.push(...runs);
  trace.push("won" + (await Promise.race(runs.map((run, index) => run.then(() => index)))));
}
async function pool(tasks: (() => Promise<void>)[]) {
  await Promise.all([0, 1, 2, 3].map(async () => { while (tasks.length > 0) await tasks.shift()!(); }));
}`;

function typescript() {
  const tasks = (blocks) => `[${blocks.map((block) => `async () => {\n${block}\n}`)}]`;
  return {
    call: (wrapper, label, tool, args) => `await ${wrapper}("${label}", ${tool}(${print(args, "trace.join()")}));`,
    all: (blocks) => `await Promise.all(${tasks(blocks)}.map((task) => task()));`,
    race: (blocks) => `await race(${tasks(blocks)}.map((task) => task()));`,
    pool: (blocks) => `await pool(${tasks(blocks)});`,
    attempt: (tried, fallback) => `try {\n${tried}\n} catch {\n${fallback}\n}`,
    bug: `if (trace.length > 0) throw new Error("${BUG}");`,
    large: 'await store("large", "x".repeat(2_500_000));',
    script: (blocks, isAmend) =>
      [
        isAmend ? "// @amend" : "",
        TYPESCRIPT_OPENING,
        ...blocks,
        "while (racers.length > 0) await racers.pop();",
        'return "TRACE " + trace.join() + " END";',
      ].join("\n"),
  };
}

const PYTHON_OPENING = `
import asyncio, random, time
trace = [str(random.random())]
async def must(label, call):
    try:
        value = str(await call)
        trace.extend([label + "=ok", value if value.startswith("got:") else "", str(int(time.time() * 1000) % 1000)])
    except Exception as error:
        trace.append(label + "=" + error.name)
        raise
async def may(label, call):
    try:
        await must(label, call)
    except Exception:
        pass
async def drain(tasks):
    while len(tasks) > 0:
        await tasks.pop(0)()
async def pool(tasks):
    await asyncio.gather(drain(tasks), drain(tasks), drain(tasks), drain(tasks))`;

function python() {
  let defined = 0;
  const indent = (block) => block.replaceAll(/^/gm, "    ");
  const withTasks = (blocks, use) => {
    const names = blocks.map(() => `task${defined++}`);
    return [...blocks.map((block, index) => `async def ${names[index]}():\n${indent(block)}`), use(names)].join("\n");
  };
  const keyword = ([key, value]) =>
    `${key === "from" ? "from_" : key}=${value === true ? "True" : print(value, '",".join(trace)')}`;
  const all = (blocks) => withTasks(blocks, (names) => `await asyncio.gather(${names.map((name) => `${name}()`)})`);
  return {
    call: (wrapper, label, tool, args) =>
      `await ${wrapper}("${label}", ${tool}(${typeof args === "object" ? Object.entries(args).map(keyword) : args}))`,
    all,
    // Monty has no way to race.
    race: all,
    pool: (blocks) => withTasks(blocks, (names) => `await pool([${names}])`),
    attempt: (tried, fallback) => `try:\n${indent(tried)}\nexcept Exception:\n${indent(fallback)}`,
    bug: `if len(trace) > 0:\n    raise ValueError("${BUG}")`,
    large: 'await store("large", "x" * 2_500_000)',
    script: (blocks, isAmend) =>
      [isAmend ? "# @amend" : "", PYTHON_OPENING, ...blocks, '"TRACE " + ",".join(trace) + " END"'].join("\n"),
  };
}

export const LANGUAGES = { typescript, python };
