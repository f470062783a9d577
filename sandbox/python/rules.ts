import { missingAttribute, replacementFor, USE_CPYTHON } from "./hints.ts";
import { libraryName, suppliedBy } from "./library/index.ts";
import { misleadingLoops } from "./loops.ts";
import { MODULES, SUPPLIED_MODULES } from "./modules.ts";
import { BUILTINS, METHODS } from "./names.ts";
import { ancestorsOf, isTarget, type Node, type Problem, type Script } from "./syntax.ts";

/** Modules of which Monty has so little that the library's members are all there is, `asyncio.run` aside. */
const CLOSED_MODULES = [...SUPPLIED_MODULES, "os", "os.path", "asyncio", "re"];

/** Annotations are never evaluated, so these imports are dropped and need no permission. */
export const ANNOTATION_MODULES: readonly string[] = ["typing", "__future__"];

/** These may be imported, since annotations name them. */
const TYPE_NAMES = ["re.Pattern", "re.Match"];

function missingMember(dotted: string[]): string | undefined {
  const depth = dotted[0] === "os" && dotted[1] === "path" ? 2 : 1;
  const owner = dotted.slice(0, depth).join(".");
  const member = dotted.slice(0, depth + 1);
  const name = member.join(".");
  if (dotted.length <= depth || name === "asyncio.run" || libraryName(member)) return undefined;
  if (TYPE_NAMES.includes(name)) return undefined;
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

/** A value's attribute that CPython has and Monty lacks. A tool's name or a module's member is not one. */
function refusedAttribute(member: Node, script: Script): string | undefined {
  const [head] = script.dotted(member) ?? [];
  const [module] = (head && script.resolve([head])) || [];
  const isValue = module
    ? ["datetime", "pathlib"].includes(module)
    : !head || script.bound.has(head) || BUILTINS.has(head);
  const name = script.text(member.lastChild!);
  if (name === "fieldnames" && isTarget(member))
    return "A reader's rows are made at once. Write: csv.DictReader(f, fieldnames=names), after next(f) to skip the header";
  if (isValue && name === "groups" && member.nextSibling?.name !== "ArgList")
    return "Only a match has groups here. Write: len(match.groups())";
  return isValue ? missingAttribute(name) : undefined;
}

function refusedNode(node: Node, script: Script): string | undefined {
  switch (node.name) {
    case "Decorator":
      return "Decorators are not available. After the def, write: f = decorator(f)";
    case "PropertyName":
      return refusedAttribute(node.parent!, script);
    case "Slice":
      return isTarget(node.parent!.parent!)
        ? "A slice cannot be assigned to. Write: items = items[:start] + new + items[end:]"
        : undefined;
    case "CallExpression": {
      const asked = /^hasattr\(.*,\s*["'](\w+)["']\)$/s.exec(script.text(node))?.[1];
      return asked && (METHODS.has(asked) || asked.startsWith("__") || libraryName(["method", asked]))
        ? "hasattr does not see methods here. Write: isinstance(value, dict)"
        : undefined;
    }
    default:
      return undefined;
  }
}

/** What the script uses that is not there, or that Monty would accept and then silently get wrong. */
export function breaches(script: Script, allowed: readonly string[]): Problem[] {
  const problems: Problem[] = misleadingLoops(script);
  const report = (at: number, message: string | undefined): void => void (message && problems.push({ at, message }));
  for (const { statement, imported } of script.imports) report(statement.from, refusedImport(imported, allowed));
  for (const { node, parts } of script.chains) {
    const [name] = parts as [string];
    const dotted = parts.length > 1 && !script.bound.has(name) ? script.resolve(parts) : undefined;
    const isAnnotation = ancestorsOf(node).some((outer) => outer.name === "TypeDef");
    if (dotted && !isAnnotation) report(node.from, missingMember(dotted));
    if (!isAnnotation && TYPE_NAMES.includes(script.resolve(parts)?.join(".") ?? ""))
      report(node.from, "This type is only for annotations here. Write: isinstance(value, str), or: value is None");
    if (node.parent?.name === "FunctionDefinition" && BUILTINS.has(name)) {
      report(node.from, `A function cannot replace the built-in "${name}". Write: def my_${name}(…)`);
    }
  }
  script.root.cursor().iterate(({ node }) => report(node.from, refusedNode(node, script)));
  return problems;
}
