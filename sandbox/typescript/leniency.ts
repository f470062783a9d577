import type { Diagnostic } from "typescript/async";
import { NAMESPACE_TYPE } from "./declarations.ts";

/** Diagnostics about code that runs well enough. */
const HARMLESS = new Set(
  Object.values({
    scriptIsAFunctionBody: [1108, 1202, 1203, 2695],
    resolveWithNoValue: [2794],
    implicitAny: [2683, 7005, 7006, 7008, 7009, 7010, 7011, 7015, 7016, 7017, 7018, 7019, 7022, 7023, 7024, 7031, 7034],
    mayBeMissing: [2366, 2454, 2531, 2532, 2533, 2538, 2564, 2721, 2722, 2723, 2790, 18047, 18048, 18049],
    unknownValue: [2571, 2698, 18046],
    coercion: [2352, 2362, 2363, 2365, 2367, 2464, 2869, 2871, 2872, 2873, 2881],
    readonly: [2540, 2542, 4104],
    importsAreCheckedApart: [2307, 2882],
    unusedDirective: [2578],
  }).flat(),
);
const INDEXING = [7052, 7053];
const NO_SUCH_PROPERTY = [2339, 2551];
const CHECKED_ONLY_IN_CALLS = [2353, 2554, 2559, 2561];

interface Context {
  /** Whether the diagnostic is about a call to one of the surface's functions. */
  inCall(): boolean;
  isAssigned(property: string): boolean;
  /** Whether the script spells out a long integer, which it has to write as text or as a bigint. */
  hasLongInteger: boolean;
}

/** Each line of reasoning in a diagnostic, from the general to the particular. */
function chains({ text, messageChain }: Diagnostic): string[][] {
  return messageChain?.length ? messageChain.flatMap(chains).map((rest) => [text, ...rest]) : [[text]];
}

function isHarmlessMismatch(chain: string[], inCall: boolean, hasLongInteger: boolean): boolean {
  // `[["a", 1]]` is a list of lists to the checker, and a list of pairs to its author.
  if (/^Target (requires|allows only) \d+ element/.test(chain.at(-1)!)) return true;
  const mismatches = chain.map((text) => /ype '(.*)' is not assignable to (?:parameter of )?type '(.*)'/.exec(text));
  const [, from, to = ""] = mismatches.at(-1) ?? [];
  if (from === undefined || from.startsWith("Promise<")) return false;
  // A value that may be missing is fine. One that is always missing is not, and neither is null as an argument.
  const amongOthers = mismatches.at(-2)?.[1]?.includes(" | ") ?? false;
  if (from === "undefined" || from === "null") return !inCall || (from === "undefined" && amongOthers);
  if (amongOthers && !inCall) return true;
  const isUntyped = ["unknown", "{}", "object"].includes(from);
  // `{ best: null, all: [] }` gives its fields types that nothing fits.
  const grewFromEmpty = !inCall && ["never", "never[]", "null", "undefined"].includes(to);
  // `const order = { by: "name" }` forgets the literal. Validation sees the real value.
  const wasWidened = (from === "string" && /(^|\| )"/.test(to)) || (from === "number" && /(^|\| )-?\d/.test(to));
  const mayBeInteger = from === "bigint" || (hasLongInteger && /^(string|"-?\d+")$/.test(from));
  return isUntyped || grewFromEmpty || wasWidened || (inCall && mayBeInteger && /^number\b/.test(to));
}

/** The check runs under `strict`, so that `null` is not taken for "absent". This lets through what would run. */
export function isHarmless(diagnostic: Diagnostic, { inCall, isAssigned, hasLongInteger }: Context): boolean {
  const { code, text, messageChain } = diagnostic;
  if (HARMLESS.has(code)) return true;
  if (INDEXING.includes(code)) {
    return !text.includes("type 'Promise<") && !(text.includes(NAMESPACE_TYPE) && /of type '"[^|]*"' can/.test(text));
  }
  if (NO_SUCH_PROPERTY.includes(code)) {
    const [, property = "", type = ""] = /^Property '(.*?)' does not exist on type '(.*?)'\./.exec(text) ?? [];
    if (/^(Promise<|typeof import)/.test(type) || type.startsWith(NAMESPACE_TYPE)) return false;
    const mayBeMissing = type.endsWith(" | undefined") || type.endsWith(" | null");
    const isOfUnion = Boolean(messageChain?.length) || mayBeMissing;
    return ["{}", "object", "never", "unknown", "Error"].includes(type) || isOfUnion || isAssigned(property);
  }
  if (code === 2488) return /^Type '(unknown|never|\{\}|.* \| (undefined|null))' must/.test(text);
  if (CHECKED_ONLY_IN_CALLS.includes(code)) return !inCall();
  const reasons = chains(diagnostic);
  // Of several overloads, one that nearly fits is enough.
  const harmless = (chain: string[]): boolean => isHarmlessMismatch(chain, inCall(), hasLongInteger);
  return code === 2769 ? reasons.some(harmless) : reasons.every(harmless);
}
