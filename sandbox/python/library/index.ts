import { BUILT_INS } from "./builtins.ts";
import { CALLS } from "./calls.ts";
import { CLOCK } from "./clock.ts";
import { COLLECTIONS } from "./collections.ts";
import { CSV } from "./csv.ts";
import { DATES } from "./dates.ts";
import { FILES } from "./files.ts";
import { FORMAT } from "./format.ts";
import { OPERATORS } from "./operators.ts";
import { REGEX } from "./regex.ts";
import { SETS } from "./sets.ts";
import { SQL } from "./sql.ts";
import { STATE } from "./state.ts";
import { TEXT } from "./text.ts";

// The library is Python that runs ahead of a script. A definition's name says what it stands for:
//   __os_path_join    a module's member
//   __builtin_round   a built-in function
//   __new_int         a call of a type
//   __attribute_code  an attribute of any value
//   __method_read     a method of any value
//   __method_re_sub   the same, in a script that imports `re`
const PARTS = [
  CALLS,
  STATE,
  CLOCK,
  FILES,
  SQL,
  TEXT,
  FORMAT,
  BUILT_INS,
  OPERATORS,
  COLLECTIONS,
  CSV,
  DATES,
  REGEX,
  SETS,
];

/** Each top-level statement, by the name that it binds. */
const DEFINITIONS = new Map(
  PARTS.join("")
    .replace(/^ *(#.*)?\n/gm, "")
    .trimEnd()
    .split(/\n(?=\w)/)
    .map((text) => [/^(?:(?:async )?def |(?:import|from) .* as )?(\w+)/.exec(text)![1]!, text]),
);

/** The part of the library that `code` reaches, and the names that it binds. Each script's journal holds a copy. */
export function libraryFor(code: string): { text: string; names: string[] } {
  const reached = new Set(code.match(/\w+/g));
  for (const name of reached)
    DEFINITIONS.get(name)
      ?.match(/\w+/g)!
      .forEach((word) => reached.add(word));
  const names = [...DEFINITIONS.keys()].filter((name) => reached.has(name));
  return { text: names.map((name) => DEFINITIONS.get(name)).join("\n"), names };
}

/** The names that the library defines for a module or class, such as `os.path`. */
export function suppliedBy(owner: string): string[] {
  const prefix = `__${owner.replaceAll(".", "_")}_`;
  return [...DEFINITIONS.keys()].filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
}

/** The library's name for a dotted one, if it has it. */
export function libraryName(dotted: readonly string[]): string | undefined {
  const name = `__${dotted.join("_")}`;
  return dotted.length > 1 && DEFINITIONS.has(name) ? name : undefined;
}
