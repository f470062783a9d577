import { createHash } from "node:crypto";
import { toolName } from "../core/tools.ts";

/** Whether a language keeps `name` for itself. `depth` is 0 for a global and more for a member of a namespace. */
type IsReserved = (name: string, depth: number) => boolean;

/** The nearest text that both languages take as an identifier, reserved words aside. */
export function identifier(text: string): string {
  // Compilers disagree about the letters above U+FFFF.
  const word = text.normalize("NFKC").replace(/[^\p{L}\p{Mn}\p{Nd}_]|\P{XID_Continue}|[\u{10000}-\u{10ffff}]/gu, "_");
  return /^[\p{XID_Start}_]/u.test(word) ? word : `_${word}`;
}

/** A name that is already an identifier keeps it. Others that would share one each get a mark made from their own text. */
function nameSiblings(originals: ReadonlySet<string>, isReserved: (name: string) => boolean): Map<string, string> {
  const rivals = new Map<string, string[]>();
  for (const original of [...originals].sort()) {
    const word = identifier(original);
    const wanted = isReserved(word) ? `${word}_tool` : word;
    rivals.set(wanted, [...(rivals.get(wanted) ?? []), original]);
  }
  const taken = new Set(rivals.keys());
  const names = new Map<string, string>();
  for (const [wanted, group] of rivals) {
    for (const original of group) {
      let name = wanted;
      if (group.length > 1 && original !== wanted) {
        name += `_${createHash("sha256").update(original).digest("hex").slice(0, 4)}`;
        while (taken.has(name)) name += "_";
        taken.add(name);
      }
      names.set(original, name);
    }
  }
  return names;
}

/** The identifiers that reach each function, by its `toolName`. They do not depend on the order of `paths`. */
export function scriptNames(paths: readonly string[][], isReserved: IsReserved): Map<string, string[]> {
  const parentOf = (path: string[], depth: number): string => JSON.stringify(path.slice(0, depth));
  const families = new Map<string, { depth: number; members: Set<string> }>();
  for (const path of paths) {
    for (const [depth, part] of path.entries()) {
      const parent = parentOf(path, depth);
      const family = families.get(parent) ?? { depth, members: new Set() };
      family.members.add(part);
      families.set(parent, family);
    }
  }
  const named = new Map<string, Map<string, string>>();
  for (const [parent, { depth, members }] of families) {
    named.set(
      parent,
      nameSiblings(members, (name) => isReserved(name, depth)),
    );
  }
  return new Map(
    paths.map((path) => [toolName({ path }), path.map((part, depth) => named.get(parentOf(path, depth))!.get(part)!)]),
  );
}
