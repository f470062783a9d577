// What a person sees of a file change before approving it.
import { plural } from "../../../core/text.ts";
import { linesOf, textOf } from "./text.ts";

const DIFF_TIMEOUT_MS = 250;

const marked = (mark: string, text: string): string =>
  linesOf(text)
    .map((line) => `${mark}${line}\n`)
    .join("");

export async function previewOfChange(
  path: string,
  old: Buffer | undefined,
  change: (old?: Buffer) => Buffer,
): Promise<string> {
  const changed = change(old);
  const [before, after] = [old ? textOf(old) : "", textOf(changed)];
  if (before === undefined || after === undefined)
    return `${old ? `Replace ${plural(old.length, "byte")} of` : "Create"} ${path} with ${plural(changed.length, "byte")} (binary)`;
  return unifiedDiff(old ? path : "/dev/null", path, before, after);
}

export async function unifiedDiff(from: string, to: string, before: string, after: string): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
  const diff = createTwoFilesPatch(from, to, before, after, undefined, undefined, options);
  if (diff !== undefined) return diff;
  // The shortest diff would take too long to find. One that replaces every line hides nothing either.
  const range = `@@ -1,${linesOf(before).length} +1,${linesOf(after).length} @@`;
  return `--- ${from}\n+++ ${to}\n${range}\n${marked("-", before)}${marked("+", after)}`;
}

/** It does not depend on the file, which may be a large log that grows meanwhile. */
export function previewOfAppend(path: string, added: Buffer): string {
  const text = textOf(added);
  if (text === undefined) return `Append ${plural(added.length, "byte")} to ${path} (binary)`;
  return `--- ${path}\n+++ ${path}\n@@ at the end @@\n${marked("+", text)}`;
}
