import { afterAll } from "@jest/globals";
import { type FunctionDeclaration, type Outcome } from "../../../core/tools.ts";
import type { AskedCall, Delivery, Program, Reaction, ScriptEnd, ScriptRequest } from "../../../sandbox/engine.ts";
import { createSandbox } from "../../../sandbox/index.ts";
import { Checker } from "../../../sandbox/typescript/checker.ts";
import { dialect } from "../../../sandbox/typescript/dialect.ts";

export const sandbox = createSandbox();
afterAll(() => sandbox.close());

export function declare(path: string | string[], input: any = { type: "object" }, output?: any): FunctionDeclaration {
  return { path: [path].flat(), description: "", input, output };
}

export function object(properties: Record<string, any>, required = Object.keys(properties)) {
  return { type: "object", properties, required };
}

const FUNCTIONS = [
  declare("echo"),
  declare("read_file", object({ path: { type: "string" }, limit: { type: "integer" } }, ["path"]), { type: "string" }),
  declare("sort", object({ order: { enum: ["asc", "desc"] } })),
  declare(["process", "wait"]),
  declare(["mcp", "my-server", "get-sum"], object({ a: { type: "number" }, b: { type: "number" } })),
];

interface Options extends Partial<Pick<ScriptRequest, "language" | "input" | "seed" | "workspace">> {
  functions?: FunctionDeclaration[];
  settings?: Partial<ScriptRequest["settings"]>;
  /** Gives a call's value, or throws its error. By default a call returns its arguments. */
  answer?: (call: AskedCall) => any;
}

let surfaces = 0;

export function prepare(source: string, { functions = FUNCTIONS, settings, answer: _, ...rest }: Options = {}) {
  return sandbox.prepare({
    language: "typescript",
    source,
    input: null,
    seed: "seed",
    workspace: "/work space",
    surface: { id: String(surfaces++), functions, directOnly: ["show_plan"] },
    settings: { imports: [], script_cpu_seconds: 20, script_memory_mb: 128, ...settings },
    ...rest,
  });
}

export async function compile(source: string, options?: Options) {
  const prepared = await prepare(source, options);
  if (!prepared.ok) throw new Error(`${prepared.error.message}\n${source}`);
  return prepared.program;
}

/** The message that refuses a script, or "accepted". */
export async function refusalOf(source: string, options?: Options) {
  const prepared = await prepare(source, options);
  return prepared.ok ? "accepted" : prepared.error.message;
}

/** Settles calls one at a time, oldest first, and timers only when nothing else waits. */
export async function drive(program: Program, answer: Options["answer"] = ({ args }) => args) {
  const machine = sandbox.start(program);
  const turns: { delivery: Delivery; reaction: Reaction }[] = [];
  let waiting: AskedCall[] = [];
  let end: ScriptEnd | undefined;
  try {
    for (let delivery: Delivery = { settled: [] }; ;) {
      const reaction = await machine.react(delivery);
      turns.push({ delivery, reaction });
      end = reaction.end ?? end;
      waiting = [...waiting, ...reaction.asked].filter(({ id }) => !reaction.withdrawn.includes(id));
      const next = waiting.find(({ name }) => name !== "sleep") ?? (end ? undefined : waiting[0]);
      if (!next || end?.ok === false) break;
      waiting = waiting.filter((call) => call !== next);
      let outcome: Outcome;
      try {
        outcome = { ok: true, value: next.name === "sleep" ? null : ((await answer(next)) ?? null) };
      } catch ({ name, message, code }: any) {
        outcome = { ok: false, error: { name, message, code } };
      }
      delivery = { settled: [{ id: next.id, outcome }] };
    }
  } finally {
    machine.dispose();
  }
  const all = turns.map(({ reaction }) => reaction);
  return { end: end as any, turns, logs: all.flatMap(({ logs }) => logs), calls: all.flatMap(({ asked }) => asked) };
}

export async function run(source: string, options: Options = {}) {
  return drive(await compile(source, options), options.answer);
}

export async function valueOf(source: string, options?: Options) {
  const { end } = await run(source, options);
  if (!end?.ok) throw new Error(`The script failed: ${JSON.stringify(end)}`);
  return end.value;
}

export async function errorOf(source: string, options?: Options) {
  return (await run(source, options)).end.error;
}

/** Every diagnostic, with no leniency, about the stubs as a model reads them. */
export async function stubProblems(functions: FunctionDeclaration[]) {
  const checker = new Checker();
  try {
    const setting = { key: "", folder: "/stubs", packages: [] };
    const { syntactic, semantic } = await checker.check({
      source: dialect.stubs(functions, functions),
      declarations: "",
      setting,
    });
    return [...syntactic, ...semantic].map(({ text }) => text);
  } finally {
    checker.close();
  }
}
