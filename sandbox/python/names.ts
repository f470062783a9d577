import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { identifier, scriptNames } from "../names.ts";
import { MODULES } from "./modules.ts";

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

const KEYWORDS = words(`
  False None True and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield`);

/** Monty binds a call of one of these before it looks at the script's own names. */
export const BUILTINS: ReadonlySet<string> = words(`
  abs all any bin bool bytes chr dict divmod enumerate filter float frozenset getattr hasattr hash hex id int isinstance
  iter len list map max min next oct open ord pow print property range repr reversed round set setattr slice sorted str
  sum tuple type zip`);

/** Monty's own methods that scripts pass as functions, as in `key=counts.get`. */
export const METHODS: ReadonlySet<string> = words(`
  add append capitalize count endswith get index isalnum isalpha isdigit islower isnumeric isspace isupper items join keys
  lower lstrip replace rstrip split startswith strip title upper values weekday`);

const GLOBALS = words("input load settle sleep store stored Denied OutcomeUnknown StillRunning ToolError Exception");

function isReserved(name: string, depth: number): boolean {
  if (KEYWORDS.has(name)) return true;
  return depth === 0 && (BUILTINS.has(name) || GLOBALS.has(name) || MODULES.includes(name) || name.startsWith("__"));
}

/** What a script writes to reach each function, by its `toolName`. */
export function callNames(functions: readonly { path: string[]; intrinsic?: boolean }[]): Map<string, string> {
  const paths = functions.filter(({ intrinsic }) => !intrinsic).map(({ path }) => path);
  return new Map([...scriptNames(paths, isReserved)].map(([name, parts]) => [name, parts.join(".")]));
}

const named = new WeakMap<readonly FunctionDeclaration[], Map<string, FunctionDeclaration>>();

/** By what a script writes to call them. */
export function functionsByName(all: readonly FunctionDeclaration[]): ReadonlyMap<string, FunctionDeclaration> {
  if (!named.has(all)) {
    const names = callNames(all);
    named.set(
      all,
      new Map(all.filter(({ intrinsic }) => !intrinsic).map((tool) => [names.get(toolName(tool))!, tool])),
    );
  }
  return named.get(all)!;
}

/** The keyword for each argument, by its original name: `from` is `from_`, and `per-page` is `per_page`. */
export function keywordNames(originals: readonly string[]): Map<string, string> {
  const fits = (name: string): boolean => identifier(name) === name && !KEYWORDS.has(name);
  const taken = new Set([...KEYWORDS, ...originals.filter(fits)]);
  const keywords = new Map<string, string>();
  for (const original of originals.toSorted()) {
    let keyword = identifier(original);
    while (!fits(original) && taken.has(keyword)) keyword += "_";
    taken.add(keyword);
    keywords.set(original, keyword);
  }
  return keywords;
}
