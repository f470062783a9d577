import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type IsolatedVm from "isolated-vm-5";
import { messageOf } from "../../core/errors.ts";
import { builtFile } from "../../core/host/paths.ts";
import { LatestLines } from "../logs.ts";
import { pack } from "../packed.ts";
import { assist } from "./assist.ts";
import type { Beginning } from "./prelude/index.ts";

/** Each major fits a range of Node's versions, and npm installs only those that fit. */
function loadIsolatedVm(): typeof IsolatedVm {
  const reasons: string[] = [];
  for (const name of ["isolated-vm-7", "isolated-vm-6", "isolated-vm-5"]) {
    try {
      return createRequire(import.meta.url)(name) as typeof IsolatedVm;
    } catch (error) {
      reasons.push(messageOf(error).split("\n")[0]!);
    }
  }
  throw new Error(
    `isolated-vm is not built for Node ${process.version}. Run npm install again. (${reasons.join("; ")})`,
  );
}

const ivm = loadIsolatedVm();
const PRELUDE = readFileSync(builtFile("sandbox/typescript/prelude.bundle.js"), "utf8");
const PRELUDE_FILE = "prelude.js";

/** A script that makes a call and returns its result, as nearly every one does. */
const REHEARSAL: Beginning = {
  code: "exports.default = () => Promise.resolve(some.tool({ n: 1 })).then((result) => result)",
  functions: [["some", "tool"]],
  libraries: {},
  aliases: {},
  workspace: "/",
  edition: 2,
  input: null,
  seed: [],
  inheritedClock: undefined,
  delivery: { settled: [] },
};

type CodeCache = IsolatedVm.CachedDataResult["cachedData"];

/** An isolate that has run the prelude and no script. Its work runs on other threads, so it never blocks the process. */
export interface FreshIsolate {
  isolate: IsolatedVm.Isolate;
  /** Log lines arrive here as they are written, so that they outlive a script that has to be stopped. */
  logs: LatestLines;
  /** The prelude's entry points, each from text to text. */
  entries: Promise<Record<"begin" | "deliver" | "collect", IsolatedVm.Reference>>;
}

/** V8 cannot go on after this. The parent reads the reason, and the scripts that were here are replayed. */
function abandonProcess(reason: string): void {
  process.stderr.write(`${reason}\n`, () => process.kill(process.pid, "SIGKILL"));
}

async function runPrelude(
  isolate: IsolatedVm.Isolate,
  logs: LatestLines,
  cachedData?: CodeCache,
): FreshIsolate["entries"] {
  const [context, script] = await Promise.all([
    isolate.createContext(),
    isolate.compileScript(PRELUDE, { filename: PRELUDE_FILE, cachedData }),
  ]);
  await script.run(context, { release: true });
  const add = (line: string): void => logs.add(String(line));
  const callbacks = [new ivm.Callback(add, { ignored: true }), new ivm.Callback(add), new ivm.Callback(assist)];
  const entries = await context.evalClosure("return connect($0, $1, $2)", callbacks, {
    result: { reference: true },
  });
  const entry = (name: string): IsolatedVm.Reference => entries.getSync(name, { reference: true });
  return { begin: entry("begin"), deliver: entry("deliver"), collect: entry("collect") };
}

/**
 * V8 compiles a function when it is first called, and its code cache holds only those that it has compiled. So the cache
 * is taken from an isolate that has run a script, which saves each later one more than half of its time in the prelude.
 */
async function rehearse(): Promise<CodeCache> {
  const isolate = new ivm.Isolate();
  const { begin, deliver, collect } = await runPrelude(isolate, new LatestLines());
  begin.applySync(undefined, [JSON.stringify(REHEARSAL)]);
  deliver.applySync(undefined, pack({ settled: [{ id: 0, outcome: { ok: true, value: "" } }] }));
  collect.applySync();
  const script = isolate.compileScriptSync(PRELUDE, { filename: PRELUDE_FILE, produceCachedData: true });
  isolate.dispose();
  return (script as IsolatedVm.CachedDataResult).cachedData;
}

const codeCache = await rehearse();

export function createIsolate(memoryMb: number): FreshIsolate {
  const isolate = new ivm.Isolate({ memoryLimit: memoryMb, onCatastrophicError: abandonProcess });
  const logs = new LatestLines();
  const entries = runPrelude(isolate, logs, codeCache);
  // A spare may be disposed of before anyone awaits this.
  entries.catch(() => {});
  return { isolate, logs, entries };
}
