/** Modules that Monty has. The library fills some of their gaps. */
export const NATIVE_MODULES: readonly string[] = "asyncio datetime json math os pathlib re sys typing".split(" ");

/** Modules that exist only as the library's functions. */
export const SUPPLIED_MODULES: readonly string[] = ["collections", "csv", "random", "time", "uuid"];

export const MODULES: readonly string[] = [...NATIVE_MODULES, ...SUPPLIED_MODULES].sort();

/** The setting `imports` also lists npm packages, so it narrows Python only when it names a Python module. */
export function allowedModules(imports: readonly string[]): readonly string[] {
  const named = MODULES.filter((name) => imports.includes(name));
  return named.length > 0 ? named : MODULES;
}
