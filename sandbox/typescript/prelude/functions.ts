import { INTRINSICS } from "../../engine.ts";
import { usualIdentifier } from "../compiled.ts";
import { raisedAt, call, SCRIPT_FILE } from "./run.ts";
import { stringify } from "./host.ts";
import { sql } from "./sql.ts";

let surface: string[][] = [];

function define(target: object, key: string, get: () => unknown): void {
  const set = (value: unknown): void => void Object.defineProperty(target, key, { value, writable: true });
  Object.defineProperty(target, key, { get, set, enumerable: true, configurable: true });
}

/** Members are made when first read, so that a start costs little however many there are. */
function populate(target: object, paths: string[][], written: string[], aliases: Record<string, string>): void {
  const depth = written.length;
  const groups = Map.groupBy(paths, (path) => path[depth]);
  for (const [original, group] of groups) {
    if (original === undefined) continue;
    const path = group[0]!.slice(0, depth + 1);
    const name = aliases[stringify(path)] ?? usualIdentifier(original);
    if (depth === 0 && INTRINSICS.has(name)) continue;
    let member: object | undefined;
    const get = (): object => {
      if (member) return member;
      const names = [...written, name];
      const isFunction = group.some(({ length }) => length === path.length);
      member = isFunction ? (args: unknown) => call(path.join("."), args, names.join(".")) : {};
      if (isFunction && path.join(".") === "sql") member = sql;
      populate(member, group, names, aliases);
      return member;
    };
    define(target, name, get);
    if (depth > 0 && name !== original) Object.defineProperty(target, original, { get });
  }
}

/** Makes the surface's functions globals, under their identifiers. Members have their original names too. */
export function installFunctions(functions: string[][], aliases: Record<string, string>): void {
  surface = functions;
  populate(globalThis, functions, [], aliases);
}

/** A call that a stand-in for one of Node's functions makes, which is subject to the same surface and policy. */
export function callFor<T>(name: string, args: object): Promise<T> {
  if (surface.some((path) => path.length === 1 && path[0] === name)) return call(name, args);
  throw new Error(`This needs the function ${name}, which this session does not have.`);
}

/** Makes an async function's failures point at the script's line, also those that come after its first await. */
export function located<Args extends unknown[], T>(run: (...args: Args) => Promise<T>): (...args: Args) => Promise<T> {
  return (...args) => {
    const site = new Error();
    return run(...args).catch((error: unknown) => {
      throw error instanceof Error && !error.stack?.includes(SCRIPT_FILE) ? raisedAt(site, error) : error;
    });
  };
}
