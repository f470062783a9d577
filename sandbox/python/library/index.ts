import { CALLS } from "./calls.ts";
import { CLOCK } from "./clock.ts";
import { FILES } from "./files.ts";
import { SQL } from "./sql.ts";
import { STATE } from "./state.ts";

/** The Python that runs ahead of each script. It defines `os.path.join` as `__os_path_join`, and so on. */
export const LIBRARY: string = [CALLS, STATE, CLOCK, FILES, SQL].join("");

export const DEFINED: readonly string[] = [...LIBRARY.matchAll(/^(?:def )?(__\w+)(?:\(| = )/gm)].map(
  ([, name]) => name!,
);

/** The names that the library defines for a module or class, such as `os.path`. */
export function suppliedBy(owner: string): string[] {
  const prefix = `__${owner.replaceAll(".", "_")}_`;
  return DEFINED.filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
}

/** The library's name for a dotted one, if it has it. */
export function libraryName(dotted: readonly string[]): string | undefined {
  const name = `__${dotted.join("_")}`;
  return dotted.length > 1 && DEFINED.includes(name) ? name : undefined;
}
