import { quoteLongIntegers } from "../../../core/json.ts";
import type { Operations } from "../assist.ts";
import { script } from "./options.ts";

/** Taken before any script runs, since a script may replace them. */
export const { parse, stringify }: Pick<JSON, "parse" | "stringify"> = JSON;

/** The `JSON.parse` that scripts get, which keeps the digits of long integers. A script of format 1 has to replay as it ran. */
export const parseJson: JSON["parse"] = (text, reviver) =>
  parse(script.isFormat1 ? text : quoteLongIntegers(String(text)), reviver);

/** The only ways out of the isolate. They copy text, and scripts cannot reach them. */
export const host = {
  log: (_line: string): void => {},
  /** Returns once the host has this line, and so all before it. */
  logAndWait: (_line: string): void => {},
  assist: (request: string): string => request,
};

export function namedError(name: string, message: string, code?: string | number): Error {
  return Object.assign(new Error(message), { name }, code === undefined ? {} : { code });
}

export function borrow<Name extends keyof Operations>(
  name: Name,
  ...args: Parameters<Operations[Name]>
): ReturnType<Operations[Name]> {
  const { value, error } = parse(host.assist(stringify([name, ...args])));
  if (!error) return value;
  throw error.name === "TypeError" ? new TypeError(error.message) : namedError(error.name, error.message);
}

/** Gives `target` properties that throw `advice` when read. */
export function forbid(target: object, owner: string, advice: Readonly<Record<string, string>>): void {
  for (const [name, instead] of Object.entries(advice)) {
    if (Object.hasOwn(target, name)) continue;
    const get = (): never => {
      throw new TypeError(`Scripts have no ${owner}.${name}. ${instead}`);
    };
    Object.defineProperty(target, name, { get, configurable: true });
  }
}
