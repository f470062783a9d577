import { extname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Node, ParseError } from "jsonc-parser";
import { messageOf, UsageError } from "../errors.ts";
import { readUserText } from "./text-file.ts";

/** Reads JSON (comments and trailing commas allowed) or, by its extension, YAML. An empty file gives undefined. */
export async function readDataFile(path: string, what: string): Promise<unknown> {
  const text = readUserText(path, what);
  try {
    return /^\.ya?ml$/i.test(extname(path)) ? await parseYaml(text) : await parseLenientJson(text);
  } catch (error) {
    const reason = error instanceof RangeError ? "it is nested too deeply" : messageOf(error).split("\n")[0];
    throw new UsageError(`Cannot read the ${what} ${path}: ${reason?.replace(/:$/, "")}. Correct it and try again.`);
  }
}

async function parseYaml(text: string): Promise<unknown> {
  const { parseAllDocuments } = await import("yaml");
  const values = parseAllDocuments(text, { merge: true, logLevel: "silent" }).flatMap((document): unknown[] => {
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) throw problem;
    const value: unknown = document.toJS();
    return value === null ? [] : [value];
  });
  if (values.length > 1) throw new SyntaxError("it holds several documents, divided by ---, where one is expected");
  return values[0];
}

export async function parseLenientJson(source: string): Promise<unknown> {
  const { parseTree, printParseErrorCode } = await import("jsonc-parser");
  // No JSON string spans lines, so a line that starts with # can only be a comment.
  const text = source.replace(/^([ \t]*)#/gm, "$1//");
  const refuse = (problem: string, offset: number): SyntaxError => {
    const before = text.slice(0, offset).split("\n");
    return new SyntaxError(`${problem} at line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`);
  };
  const valueOf = (node: Node): unknown => {
    if (node.type === "array") return node.children?.map(valueOf);
    if (node.type !== "object") return node.value;
    const fields = new Map<string, unknown>();
    for (const { children: [key, item] = [], offset } of node.children ?? []) {
      const value = item && valueOf(item);
      // To keep the last of two values would drop the first, perhaps a list of denials, in silence.
      if (fields.has(key?.value) && !isNoteKey(key?.value) && !isDeepStrictEqual(fields.get(key?.value), value)) {
        throw refuse(`${JSON.stringify(key?.value)} is given a second value`, offset);
      }
      fields.set(key?.value, value);
    }
    return Object.fromEntries(fields);
  };

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return tree && valueOf(tree);
  throw refuse(
    printParseErrorCode(errors[0].error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase(),
    errors[0].offset,
  );
}

/** Keys that people and editors add to JSON as remarks. */
export function isNoteKey(key: string): boolean {
  return /^(\$schema$|\$comment|_comment|\/\/)/.test(key);
}
