import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

/** The built-ins that no test replaces. Fake timers replace `Date`, so it is not among them. */
const BUILT_INS = `Object, Array, String, Number, Boolean, BigInt, Symbol, Function, RegExp, Math, JSON, Reflect, Promise,
  Map, Set, WeakMap, WeakSet, Error, TypeError, ArrayBuffer, Uint8Array, Int32Array, Uint32Array, Buffer, parseInt`;

/**
 * Jest's globals sit behind a proxy, so that each mention of `Object` or `Math` is a slow call. Constants of the same
 * names are found first, and cost nothing.
 */
export default class extends TestEnvironment {
  constructor(config, context) {
    super(config, context);
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
  }
}
