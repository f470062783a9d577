import { extname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Node, ParseError } from "jsonc-parser";
import { messageOf, UsageError } from "../../errors.ts";
import { exactInteger } from "../../json.ts";
import { readUserText } from "./text-file.ts";

/** Mistakes whose cause a parser's own error does not name, by the line that it stopped at. */
const HINTS: [RegExp, string][] = [
  [/^```/, "remove the ``` lines"],
  [/:\u00a0/, "replace the no-break space with a plain one"],
];
const INVALID_SYMBOL = "keys and text need straight double quotes; a YAML file's name must end in .yaml";

/** Stands for a list's item among the keys that lead to a value. */
const ITEM = "[]";

/** Whether the value under these keys is text, so that `3.10` and `007` keep their digits without quotes. */
export type IsText = (keys: readonly string[]) => boolean;

/** Reads JSON (comments and trailing commas allowed) or, by its extension, YAML. An empty file gives undefined. */
export async function readDataFile(path: string, what: string, isText: IsText = () => false): Promise<unknown> {
  const refuse = (reason: string): UsageError => new UsageError(`Cannot read the ${what} ${path}: ${reason}.`);
  const text = withPlainIndent(readUserText(path, what));
  if (/^\.toml$/i.test(extname(path))) throw refuse("TOML is not supported. Write it as JSON or YAML");
  try {
    return await (/^\.ya?ml$/i.test(extname(path)) ? parseYaml : parseLenientJson)(text, isText);
  } catch (error) {
    const reason = error instanceof RangeError ? "it is nested too deeply" : messageOf(error).split("\n")[0];
    throw refuse(`${reason?.replace(/:$/, "")}. Correct it and try again`);
  }
}

/** Web pages indent with no-break spaces, which YAML would take as part of a key. */
export function withPlainIndent(text: string): string {
  return text.includes("\u00a0") ? text.replace(/^[ \u00a0]+/gm, (indent) => " ".repeat(indent.length)) : text;
}

function refusal(text: string, offset: number, problem: string, hint?: string): SyntaxError {
  const before = text.slice(0, offset).split("\n");
  const place = `line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`;
  return new SyntaxError(`${problem} at ${place}${hint ? ` (${hint})` : ""}`);
}

/** What a number that was typed as `typed`, and parsed as `value`, stands for. */
function numberOf(typed: string, value: number, isText: boolean): number | string {
  if (isText && typed !== String(value)) return typed;
  return /^([+-]?\d+|0x[\da-f]+)$/i.test(typed) && !Number.isSafeInteger(value) ? exactInteger(BigInt(typed)) : value;
}

async function parseYaml(text: string, isText: IsText): Promise<unknown> {
  const { isPair, isSeq, parseAllDocuments, visit } = await import("yaml");
  const values = parseAllDocuments(text, { merge: true, logLevel: "silent" }).flatMap((document): unknown[] => {
    const [problem] = [...document.errors, ...document.warnings];
    if (problem)
      throw refusal(
        text,
        problem.pos[0],
        problem.message.replace(/ at line \d+, column.*/s, ""),
        hintAt(text, problem.pos[0]),
      );
    visit(document, {
      Scalar(role, node, ancestors) {
        if (typeof node.value !== "number" || node.source === undefined) return;
        const keys = ancestors.flatMap((above) => (isPair(above) ? [String(above.key)] : isSeq(above) ? [ITEM] : []));
        node.value = numberOf(node.source, node.value, role === "key" || isText(keys));
      },
    });
    const value: unknown = document.toJS();
    return value === null ? [] : [value];
  });
  if (values.length > 1) throw new SyntaxError("it holds several documents, divided by ---, where one is expected");
  return values[0];
}

function hintAt(text: string, offset: number): string | undefined {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  return HINTS.find(([pattern]) => pattern.test(line))?.[1];
}

export async function parseLenientJson(source: string, isText: IsText = () => false): Promise<unknown> {
  const { parseTree, printParseErrorCode } = await import("jsonc-parser");
  // No JSON string spans lines, so a line that starts with # can only be a comment.
  const text = source.replace(/^([ \t]*)#/gm, "$1//");
  const valueOf = (node: Node, keys: string[]): unknown => {
    if (node.type === "array") return node.children?.map((item) => valueOf(item, [...keys, ITEM]));
    if (node.type === "number") {
      return numberOf(text.slice(node.offset, node.offset + node.length), node.value, isText(keys));
    }
    if (node.type !== "object") return node.value;
    const fields = new Map<string, unknown>();
    for (const { children: [key, item] = [], offset } of node.children ?? []) {
      const value = item && valueOf(item, [...keys, key?.value]);
      // To keep the last of two values would drop the first, perhaps a list of denials, in silence.
      if (fields.has(key?.value) && !isNoteKey(key?.value) && !isDeepStrictEqual(fields.get(key?.value), value)) {
        throw refusal(text, offset, `${JSON.stringify(key?.value)} is given a second value`);
      }
      fields.set(key?.value, value);
    }
    return Object.fromEntries(fields);
  };

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return tree && valueOf(tree, []);
  const { error, offset } = errors[0];
  const problem = printParseErrorCode(error)
    .replace(/\B[A-Z]/g, " $&")
    .toLowerCase();
  throw refusal(
    text,
    offset,
    problem,
    hintAt(text, offset) ?? (problem === "invalid symbol" ? INVALID_SYMBOL : undefined),
  );
}

/** Keys that people and editors add to JSON as remarks. */
export function isNoteKey(key: string): boolean {
  return /^(\$schema$|\$comment|_comment|\/\/)/.test(key);
}
