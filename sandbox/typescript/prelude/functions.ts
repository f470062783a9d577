import { INTRINSICS } from "../../engine.ts";
import { usualIdentifier } from "../compiled.ts";
import { raisedAt, call, SCRIPT_FILE } from "./run.ts";
import { stringify } from "./host.ts";
import { sql } from "./sql.ts";

const MANY_MEMBERS = 100;

let surface: string[][] = [];

function define(target: object, key: string, get: () => unknown): void {
  const set = (value: unknown): void => void Object.defineProperty(target, key, { value, writable: true });
  Object.defineProperty(target, key, { get, set, enumerable: true, configurable: true });
}

/**
 * An API can have thousands of functions, of which a script reads a few. So a namespace gets a member when that is
 * first read, and gets them all only when something else is done with it.
 */
function namespaceOf(paths: string[][], written: string[], aliases: Record<string, string>): object {
  if (paths.length < MANY_MEMBERS) return populate({}, paths, written, aliases);
  const depth = written.length;
  const unusual = new Set(Object.values(aliases));
  const read: Record<string, unknown> = Object.create(null);
  const whole = {};
  let isWhole = false;
  const fill = (): void => {
    if (!isWhole) populate(whole, paths, written, aliases);
    isWhole = true;
  };
  const filling = Object.getOwnPropertyNames(Reflect).map((trap) => [
    trap,
    (...args: unknown[]): unknown => (fill(), Reflect.apply(Reflect[trap as "get"], undefined, args)),
  ]);
  return new Proxy(whole, {
    ...Object.fromEntries(filling),
    get(target, key): unknown {
      if (typeof key !== "string" || unusual.has(key)) fill();
      if (isWhole) return Reflect.get(target, key);
      const name = usualIdentifier(key as string);
      const fits = ({ [depth]: original }: string[]): boolean =>
        original?.length === name.length && usualIdentifier(original) === name;
      return (read[key as string] ??= Reflect.get(populate({}, paths.filter(fits), written, aliases), key));
    },
  });
}

/** Members are made when first read, so that a start costs little however many there are. */
function populate(target: object, paths: string[][], written: string[], aliases: Record<string, string>): object {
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
      if (!group.some(({ length }) => length === path.length)) return (member = namespaceOf(group, names, aliases));
      member = path.join(".") === "sql" ? sql : (args: unknown): unknown => call(path.join("."), args, names.join("."));
      populate(member, group, names, aliases);
      return member;
    };
    define(target, name, get);
    if (depth > 0 && name !== original) Object.defineProperty(target, original, { get });
  }
  return target;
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
