import path from "path-browserify";
import { FS_ADVICE, importRefusal, isNodeModule, type NODE_MODULES } from "../advice.ts";
import type { Library } from "../libraries.ts";
import { crypto } from "./crypto.ts";
import { promises } from "./fs.ts";
import { forbid } from "./host.ts";
import { delay } from "./timers.ts";
import { URL, URLSearchParams } from "./url.ts";

type Require = (specifier: string) => unknown;

const fs = { promises, constants: promises.constants };
forbid(fs, "fs", FS_ADVICE);
forbid(promises, "fs", FS_ADVICE);

const nodeModules: Record<(typeof NODE_MODULES)[number], object> = {
  "fs/promises": promises,
  fs,
  path,
  crypto,
  url: { URL, URLSearchParams },
  "timers/promises": { setTimeout: delay },
};

/** Runs CommonJS text in the global scope. Its lines keep their numbers, under the name `file`. */
export function evaluate(code: string, file: string, require: Require): unknown {
  const module = { exports: {} };
  // oxlint-disable-next-line no-eval
  (0, eval)(`(function (module, exports, require) {${code}\n})\n//# sourceURL=${file}`)(
    module,
    module.exports,
    require,
  );
  return module.exports;
}

export function createRequire(libraries: Record<string, Library>): Require {
  const loaded = new Map<string, unknown>();
  return function require(specifier): unknown {
    if (isNodeModule(specifier)) return nodeModules[specifier.replace("node:", "") as keyof typeof nodeModules];
    if (!Object.hasOwn(libraries, specifier)) throw new Error(importRefusal(specifier, Object.keys(libraries)));
    if (!loaded.has(specifier)) loaded.set(specifier, evaluate(libraries[specifier]!.code, "library.js", require));
    return loaded.get(specifier);
  };
}
