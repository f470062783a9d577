// Runs in each isolate before its script. It is bundled into one file, and nothing of Node is there.
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import type { ClockReadings, Delivery, Reaction } from "../../engine.ts";
import { type Packed, unpack } from "../../packed.ts";
import { PROCESS_ADVICE } from "../advice.ts";
import type { CompiledScript } from "../compiled.ts";
import { scriptClock } from "./clock.ts";
import { installFunctions } from "./functions.ts";
import { installGlobals } from "./globals.ts";
import { forbid, host, parse } from "./host.ts";
import { createRequire, evaluate } from "./modules.ts";
import { script } from "./options.ts";
import { setSeed } from "./random.ts";
import { collect, fail, finish, SCRIPT_FILE, settleCall } from "./run.ts";

export interface Beginning extends Omit<CompiledScript, "mappings"> {
  input: Json;
  functions: string[][];
  seed: number[];
  inheritedClock: ClockReadings | undefined;
  delivery: Delivery;
}

export interface Report extends Pick<Reaction, "asked" | "withdrawn" | "clock"> {
  returned?: Json;
  /** `frames` are positions in the compiled code, innermost first. */
  failed?: ErrorInfo & { frames: [line: number, column: number][] };
}

function begin(text: string): void {
  const { code, libraries, aliases, workspace, input, edition, functions, seed, ...time } = parse(text) as Beginning;
  script.isFormat1 = edition === undefined;
  setSeed(seed);
  scriptClock.inherit(time.inheritedClock);
  scriptClock.set(time.delivery);
  installFunctions(functions, aliases);
  const process = Object.assign(globalThis.process ?? {}, { cwd: () => workspace });
  forbid(process, "process", PROCESS_ADVICE);
  Object.assign(globalThis, { input, process });
  new Promise((resolve) => {
    const module = evaluate(code, SCRIPT_FILE, createRequire(libraries)) as { default(): unknown };
    resolve(module.default.call(undefined));
  })
    .then(finish)
    .catch(fail);
}

function deliver(...packed: Packed): void {
  const delivery = unpack(packed, parse);
  scriptClock.set(delivery);
  for (const { id, outcome } of delivery.settled) settleCall(id, outcome);
}

function connect(log: typeof host.log, logAndWait: typeof host.log, assist: typeof host.assist): object {
  Reflect.deleteProperty(globalThis, "connect");
  Object.assign(host, { log, logAndWait, assist });
  return { begin, deliver, collect };
}

installGlobals();
Object.assign(globalThis, { connect });
