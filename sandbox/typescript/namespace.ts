import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { scriptNames } from "../names.ts";
import { usualIdentifier } from "./compiled.ts";

const words = (list: string): Set<string> => new Set(list.split(/\s+/));

/** `then` is here because a namespace that had it would pass for a promise. */
const KEYWORDS = words(`arguments await break case catch class const continue debugger default delete do else enum eval
  export extends false finally for function if implements import in instanceof interface let new null package private
  protected public return static super switch then this throw true try typeof var void while with yield __proto__`);

/** Spelt out, not read from `globalThis`, so that names do not change with the version of Node. */
const GLOBALS = words(`AbortController AbortSignal AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array
  Boolean Buffer DataView Date Error EvalError Float32Array Float64Array Function Headers Infinity Int16Array Int32Array
  Int8Array Intl JSON Map Math NaN Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set String Symbol
  SyntaxError TextDecoder TextEncoder TypeError URIError URL URLSearchParams Uint16Array Uint32Array Uint8Array
  Uint8ClampedArray WeakMap WeakSet atob btoa clearInterval clearTimeout console crypto decodeURI decodeURIComponent
  encodeURI encodeURIComponent escape exports fetch globalThis input isFinite isNaN load module parseFloat parseInt
  performance queueMicrotask require setInterval setTimeout settle sleep store stored structuredClone undefined unescape`);

/** A function, a namespace, or both. */
export interface Member {
  original: string;
  /** The identifiers that lead to it. */
  names: string[];
  declaration?: FunctionDeclaration;
  /** By original name. */
  members: Map<string, Member>;
}

/** A surface as TypeScript scripts see it. */
export interface Namespace {
  root: Member;
  /** By `toolName`. */
  functions: Map<string, Member>;
  /** The identifier of each member that has not its usual one, by the JSON of its original path. */
  aliases: Record<string, string>;
}

const known = new WeakMap<readonly FunctionDeclaration[], Namespace>();

function build(all: readonly FunctionDeclaration[]): Namespace {
  const declarations = all.filter(({ intrinsic }) => !intrinsic);
  const identifiers = scriptNames(
    declarations.map(({ path }) => path),
    (name, depth) => KEYWORDS.has(name) || (depth === 0 && GLOBALS.has(name)),
  );
  const namespace: Namespace = {
    root: { original: "", names: [], members: new Map() },
    functions: new Map(),
    aliases: {},
  };
  for (const declaration of declarations) {
    const names = identifiers.get(toolName(declaration))!;
    let member = namespace.root;
    for (const [depth, original] of declaration.path.entries()) {
      if (!member.members.has(original)) {
        member.members.set(original, { original, names: names.slice(0, depth + 1), members: new Map() });
        const name = names[depth]!;
        if (name !== usualIdentifier(original))
          namespace.aliases[JSON.stringify(declaration.path.slice(0, depth + 1))] = name;
      }
      member = member.members.get(original)!;
    }
    member.declaration = declaration;
    namespace.functions.set(toolName(declaration), member);
  }
  return namespace;
}

export function namespaceOf(all: readonly FunctionDeclaration[]): Namespace {
  if (!known.has(all)) known.set(all, build(all));
  return known.get(all)!;
}

/** The member of `parent` that a script reaches with `key`. Globals have only their identifier. */
export function memberAt(parent: Member, key: string): Member | undefined {
  const byName = [...parent.members.values()].find(({ names }) => names.at(-1) === key);
  return byName ?? (parent.names.length > 0 ? parent.members.get(key) : undefined);
}
