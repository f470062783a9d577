import * as devalue from "devalue";
import { parse } from "./host.ts";
import { ScriptPromise } from "./promise.ts";
import { call } from "./run.ts";

const FORMAT = "devalue";

function isInstance(value: unknown): value is object {
  if (Object.prototype.toString.call(value) !== "[object Object]") return false;
  return ![null, Object.prototype].includes(Object.getPrototypeOf(value));
}

/** Errors and instances of classes keep their fields, as in `structuredClone`. */
const REDUCERS = {
  Error: (value: unknown) => value instanceof Error && { ...value, name: value.name, message: value.message },
  Instance: (value: unknown) => (value instanceof ScriptPromise ? value.toJSON() : isInstance(value) && { ...value }),
};
const REVIVERS = {
  Error: (fields: Error) => Object.assign(new Error(), fields),
  Instance: (fields: object) => fields,
};

function checkKey(key: unknown, usage: string): void {
  if (typeof key !== "string") throw new TypeError(`The key must be a string. Write \`await ${usage}\`.`);
}

export async function store(key: unknown, value: unknown): Promise<void> {
  checkKey(key, 'store("key", value)');
  let data: string;
  try {
    data = devalue.stringify(value, REDUCERS);
  } catch (error) {
    const { message, path } = error as devalue.DevalueError;
    throw new TypeError(`store: ${message}${path ? ` (at value${path})` : ""}`);
  }
  await call("store", { key, format: FORMAT, data });
}

export async function load(key: unknown): Promise<unknown> {
  checkKey(key, 'load("key")');
  const found = await call<{ format: string; data: string } | null>("load", { key });
  if (!found) return undefined;
  if (found.format === FORMAT) return devalue.unflatten(parse(found.data), REVIVERS);
  throw new TypeError(`load: ${key} was stored by another language. Pass data between languages in a file.`);
}

export function stored(): Promise<string[]> {
  return call("stored");
}
