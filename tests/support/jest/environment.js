// Jest's global object is a proxy, so each use of `JSON` or `Object` leaves the JavaScript engine. Constants of the same
// names are found first, at full speed. Fake timers replace `Date` and the timers, so those stay as they are.
import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

const NAMES = `Array, BigInt, Boolean, Buffer, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp, Set, String,
  Symbol, TypeError, Uint8Array, WeakMap, WeakSet`;

export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    runInContext(`const { ${NAMES} } = globalThis;`, this.context);
  }
}
