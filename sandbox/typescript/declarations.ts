import type { Member, Namespace } from "./namespace.ts";
import { quote, signatureOf } from "./signature.ts";

/** Starts the name of each namespace's type, so that a diagnostic about one can be recognised. */
export const NAMESPACE_TYPE = "Functions$";

/** Declares only the functions that `source` names, so a check costs the same however many others there are. */
export function declarationsFor({ root }: Namespace, source: string): string {
  const words = new Set(source.match(/[\p{XID_Continue}$]+/gu));
  const isNamed = ({ names, original }: Member): boolean =>
    words.has(names.at(-1)!) ||
    (original !== names.at(-1) && (source.includes(original) || source.includes(quote(original))));
  const named = (parent: Member): Member[] => [...parent.members.values()].filter(isNamed);
  const lines: string[] = [];

  function declare(member: Member): string {
    const path = member.names.join("$");
    const signature = member.declaration && signatureOf(member.declaration, path, false);
    const parts = named(member).flatMap((child) => {
      const type = declare(child);
      return [...new Set([child.names.at(-1)!, child.original])].map((key) => `${quote(key)}: ${type}`);
    });
    if (signature) parts.push(`${signature.takes}: ${signature.gives}`);
    lines.push(...(signature?.types ?? []), `interface ${NAMESPACE_TYPE}${path} { ${parts.join("; ")} }`);
    return NAMESPACE_TYPE + path;
  }

  for (const member of named(root)) {
    const type = declare(member);
    // `process` is always there, and its interface merges with this one.
    if (member.names[0] !== "process") lines.push(`declare const ${member.names[0]}: ${type}`);
  }
  return lines.join(";\n");
}
