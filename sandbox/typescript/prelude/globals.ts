import structuredClone from "@ungap/structured-clone";
import { Buffer } from "buffer/index.js";
import { groupBy } from "../../../core/group-by.ts";
import { REMOVED_GLOBALS } from "../advice.ts";
import { atob, btoa, TextDecoder, TextEncoder } from "./bytes.ts";
import { installClock, performance } from "./clock.ts";
import { console } from "./console.ts";
import { crypto } from "./crypto.ts";
import { fetch } from "./fetch.ts";
import { parseJson } from "./host.ts";
import { ScriptPromise, settle } from "./promise.ts";
import { random } from "./random.ts";
import { continueWith, fresh } from "./run.ts";
import { load, store, stored } from "./state.ts";
import * as timers from "./timers.ts";
import * as url from "./url.ts";

/** The parts of ES2024 that Node 20 lacks. */
function completeLanguage(): void {
  Map.groupBy ??= groupBy as typeof Map.groupBy;
  Object.groupBy ??= (items, keyOf) =>
    Object.fromEntries(groupBy(items, (item, index): unknown => String(keyOf(item, index))));
  Promise.withResolvers ??= <T>(): PromiseWithResolvers<T> => {
    const parts = {} as PromiseWithResolvers<T>;
    parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
    return parts;
  };
}

export function installGlobals(): void {
  // WebAssembly and resizable buffers take memory that the isolate's limit does not count.
  for (const name of [...REMOVED_GLOBALS, "WebAssembly"]) Reflect.deleteProperty(globalThis, name);
  Reflect.deleteProperty(ArrayBuffer.prototype, "resize");
  globalThis.ArrayBuffer = ArrayBuffer.prototype.constructor = new Proxy(ArrayBuffer, {
    construct: (target, [length], newTarget) => Reflect.construct(target, [length], newTarget),
  });
  installClock();
  Math.random = random;
  JSON.parse = parseJson;
  Error.stackTraceLimit = 20;
  Object.assign(globalThis, timers, url, {
    TextEncoder,
    TextDecoder,
    atob,
    btoa,
    Promise: ScriptPromise,
    clearInterval: timers.clearTimeout,
    structuredClone: (value: unknown) => structuredClone(value),
    Buffer,
    console,
    continue_with: continueWith,
    crypto,
    fetch,
    fresh,
    load,
    performance,
    settle,
    store,
    stored,
  });
  completeLanguage();
}
