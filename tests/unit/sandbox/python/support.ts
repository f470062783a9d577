import { afterAll } from "@jest/globals";
import type { Json } from "../../../../core/json.ts";
import { failure, type FunctionDeclaration, type Outcome } from "../../../../core/tools.ts";
import type { AskedCall, Delivery, Program, ScriptRequest } from "../../../../sandbox/engine.ts";
import { pack } from "../../../../sandbox/packed.ts";
import { createCompiler } from "../../../../sandbox/python/compiler.ts";
import * as runtime from "../../../../sandbox/python/runtime.ts";

const compiler = createCompiler();
afterAll(() => compiler.close());

export function startMachine(program) {
  const machine = runtime.startMachine(program);
  return {
    react: (delivery: Delivery) => machine.react(pack(delivery), !!delivery.clock),
    dispose: () => machine.dispose(),
  };
}

export function object(properties: Record<string, Json>, required = Object.keys(properties)) {
  return { type: "object", properties, required };
}

export function declared(name: string | string[], input: any = {}, output?: any): FunctionDeclaration {
  return { path: [name].flat(), description: "", input, ...(output ? { output } : {}) };
}

const text = { type: "string" };
export const FUNCTIONS = [
  declared("echo"),
  declared("fail"),
  declared("shell", object({ command: text, timeout: { type: "integer" } }, ["command"]), object({ stdout: text })),
  declared("move", object({ from: text, to: text })),
  declared(["mcp", "my-server", "get-sum"], object({ a: { type: "number" }, "b-side": { type: "number" } })),
];

interface Options {
  functions?: FunctionDeclaration[];
  input?: Json;
  seed?: string;
  imports?: string[];
  cpuMs?: number;
  memoryMb?: number;
  answer?: (call: AskedCall) => Outcome | Promise<Outcome>;
  /** Takes the calls to settle next out of those that wait. All of them by default. */
  pick?: (waiting: AskedCall[]) => AskedCall[];
}

const ids = new Map<FunctionDeclaration[], string>();

function compile(source: string, { functions = FUNCTIONS, imports = [] }: Options = {}) {
  if (!ids.has(functions)) ids.set(functions, String(ids.size));
  const surface = { id: ids.get(functions)!, functions, directOnly: ["todo"] };
  return compiler.compile({ source, surface, settings: { imports } } as ScriptRequest);
}

/** The message that the check refuses `source` with, or "accepted". */
export async function verdict(source: string, options?: Options) {
  const result = await compile(source, options);
  return result.ok ? "accepted" : result.error.message;
}

export async function prepare(source: string, options: Options = {}): Promise<Program> {
  const result = await compile(source, options);
  if (!result.ok) throw new Error(result.error.message);
  const { functions = FUNCTIONS, input = null, seed = "seed", cpuMs = 30_000, memoryMb = 64 } = options;
  const paths = functions.map(({ path }) => path);
  return { language: "python", source, input, seed, cpuMs, memoryMb, functions: paths, compiled: result.compiled };
}

const values = new Map<string, Json>();

function standardAnswer({ name, args }: { name: string; args: any }): Outcome {
  if (name === "fail") return args.code ? { ok: false, error: args } : failure(args.name ?? "ToolError", "it broke");
  if (name === "store") values.set(args.key, { format: args.format, data: args.data });
  if (name === "load") return { ok: true, value: values.get(args.key) ?? null };
  if (name === "stored") return { ok: true, value: [...values.keys()] };
  return { ok: true, value: name === "shell" ? { stdout: args.command } : name === "sleep" ? null : args };
}

export async function run(source: string, options: Options = {}) {
  const { answer = standardAnswer, pick = (waiting) => waiting.splice(0) } = options;
  const program = await prepare(source, options);
  const machine = startMachine(program);
  const turns = [];
  const waiting: AskedCall[] = [];
  try {
    for (let delivery: Delivery = { settled: [] }; ;) {
      const reaction = await machine.react(delivery);
      turns.push({ delivery, reaction });
      waiting.push(...reaction.asked);
      const { end } = reaction;
      if (end) {
        const [asked, logs] = [turns.map((t) => t.reaction.asked), turns.flatMap((t) => t.reaction.logs)];
        return { program, turns, asked, logs, value: end.ok ? end.value : end.error, ok: end.ok };
      }
      if (waiting.length === 0) throw new Error("The script waits for nothing");
      delivery = { settled: [] };
      for (const call of pick(waiting)) delivery.settled.push({ id: call.id, outcome: await answer(call) });
    }
  } finally {
    machine.dispose();
  }
}

/** What the script gives, or the error that it fails with. */
export async function result(source: string, options?: Options) {
  return (await run(source, options)).value;
}
