import { replacementFor, USE_CPYTHON } from "./hints.ts";
import { libraryName, suppliedBy } from "./library/index.ts";
import { misleadingLoops } from "./loops.ts";
import { MODULES, SUPPLIED_MODULES } from "./modules.ts";
import { BUILTINS } from "./names.ts";
import type { Problem, Script } from "./syntax.ts";

/** Modules of which Monty has so little that the library's members are all there is, `asyncio.run` aside. */
const CLOSED_MODULES = [...SUPPLIED_MODULES, "os", "os.path", "asyncio"];

/** Annotations are never evaluated, so these imports are dropped and need no permission. */
export const ANNOTATION_MODULES: readonly string[] = ["typing", "__future__"];

function missingMember(dotted: string[]): string | undefined {
  const depth = dotted[0] === "os" && dotted[1] === "path" ? 2 : 1;
  const owner = dotted.slice(0, depth).join(".");
  const member = dotted.slice(0, depth + 1);
  const name = member.join(".");
  if (dotted.length <= depth || name === "asyncio.run" || libraryName(member)) return undefined;
  const replacement = replacementFor(name);
  if (!replacement && !CLOSED_MODULES.includes(owner)) return undefined;
  const others = suppliedBy(owner).filter((other) => !other.startsWith("path_"));
  return `${name} is not available. ${replacement ?? `${owner} has: ${others.join(", ")}. ${USE_CPYTHON}`}`;
}

function refusedImport(imported: string[], allowed: readonly string[]): string | undefined {
  const module = imported[0]!;
  if (ANNOTATION_MODULES.includes(module)) return undefined;
  if (imported.at(-1) === "*") return `"import *" is not available. Write: import ${module}`;
  if (allowed.includes(module)) return missingMember(imported);
  const why = MODULES.includes(module) ? 'is not in the setting "imports"' : "is not available";
  return `Module "${module}" ${why}. Scripts may import: ${allowed.join(", ")}. ${replacementFor(module) ?? USE_CPYTHON}`;
}

/** What the script uses that is not there, or that Monty would accept and then silently get wrong. */
export function breaches(script: Script, allowed: readonly string[]): Problem[] {
  const problems: Problem[] = misleadingLoops(script);
  const report = (at: number, message: string | undefined): void => void (message && problems.push({ at, message }));
  for (const { statement, imported } of script.imports) report(statement.from, refusedImport(imported, allowed));
  for (const { node, parts } of script.chains) {
    const [name] = parts as [string];
    const dotted = parts.length > 1 && !script.bound.has(name) ? script.resolve(parts) : undefined;
    if (dotted) report(node.from, missingMember(dotted));
    if (node.parent?.name === "FunctionDefinition" && BUILTINS.has(name)) {
      report(node.from, `A function cannot replace the built-in "${name}". Write: def my_${name}(…)`);
    }
  }
  script.root.cursor().iterate(({ name, from }) => {
    if (name === "Decorator") report(from, "Decorators are not available. After the def, write: f = decorator(f)");
  });
  return problems;
}
