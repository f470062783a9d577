// Changes one entry of a JSON or YAML file that a person keeps, and leaves their comments, layout and encoding alone.
import { existsSync, readFileSync, statSync } from "node:fs";
import { createScanner, findNodeAtLocation, type Node, parseTree } from "jsonc-parser";
import { isCollection, parseDocument } from "yaml";
import { decode, encode, encodingOf, MARK, withoutMark } from "../../core/host/files/encoding.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { replaceFile } from "../../core/host/files/replace-file.ts";
import type { Json } from "../../core/json.ts";

/** Keys of maps and positions in lists, outermost first. */
type Keys = (string | number)[];

/** Adds `value` under `keys`, or without one removes what is there. The file must be valid, or missing. */
export function editDataFile(path: string, keys: Keys, value: Json | undefined, newMode: number): void {
  const exists = existsSync(path);
  const bytes = exists ? readFileSync(path) : Buffer.alloc(0);
  const whole = decode(bytes);
  const lineEnd = /\r\n?|\n/.exec(whole)?.[0] ?? "\n";
  const text = withoutMark(whole).replace(/\r\n?/g, "\n");
  const edited = (/\.ya?ml$/i.test(path) ? editYaml : editJson)(text, keys, value);
  const content = (whole.startsWith(MARK) ? MARK : "") + edited.replaceAll("\n", lineEnd);
  replaceFile(realPath(path), encode(content, encodingOf(bytes)), exists ? statSync(path).mode : newMode);
}

function editYaml(text: string, keys: Keys, value: Json | undefined): string {
  // This schema takes every value as text, so `007` and `3.10` are written back as they were typed.
  const document = parseDocument(text, { schema: "failsafe" });
  const parent = keys.slice(0, -1);
  if (value === undefined) document.deleteIn(keys);
  else {
    if (!isCollection(document.contents)) document.contents = document.createNode({}) as never;
    if (!isCollection(document.getIn(parent, true))) document.setIn(parent, document.createNode({}));
    const group = document.getIn(parent, true);
    if (isCollection(group) && group.items.length === 0) group.flow = false;
    // In quotes, no text can pass for a number or a boolean.
    const quoted = parseDocument(JSON.stringify(value), { schema: "failsafe" }).contents;
    if (isCollection(quoted)) quoted.flow = false;
    document.setIn(keys, quoted);
  }
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function editJson(source: string, keys: Keys, value: Json | undefined): string {
  // What the reader tolerates and the parser does not is blanked out, so that offsets stay the same.
  const plain = source.replace(/^[ \t\u00a0]*(#.*)?/gm, (found) => " ".repeat(found.length));
  const tree = parseTree(plain, [], { allowTrailingComma: true, allowEmptyContent: true });
  if (!tree) return editJson(`${source}${/[^\n]$/.test(source) ? "\n" : ""}{}\n`, keys, value);
  if (value === undefined) return removeEntry(source, plain, findNodeAtLocation(tree, keys)!);

  const [parentKeys, key] = [keys.slice(0, -1), keys.at(-1)!];
  const parent = findNodeAtLocation(tree, parentKeys);
  if (!parent) return editJson(source, parentKeys, { [key]: value });
  const end = parent.offset + parent.length;
  if (!parent.children) return editJson(`${source.slice(0, parent.offset)}{}${source.slice(end)}`, keys, value);

  const unit = /^[ \t]+(?=["{])/m.exec(source)?.[0] ?? "  ";
  const indent = (depth: number): string => `\n${unit.repeat(depth)}`;
  const entry = `${parent.type === "object" ? `${JSON.stringify(key)}: ` : ""}${JSON.stringify(value, null, unit)}`;
  const last = parent.children.at(-1);
  const lastEnd = last ? last.offset + last.length : parent.offset + 1;
  return [
    source.slice(0, lastEnd),
    last && commaAfter(plain, last) === undefined ? "," : "",
    source.slice(lastEnd, end - 1).trimEnd(),
    `\n${entry}`.replaceAll("\n", indent(keys.length)),
    indent(keys.length - 1),
    source.slice(end - 1),
  ].join("");
}

function commaAfter(plain: string, { offset, length }: Node): number | undefined {
  const scanner = createScanner(plain, true);
  scanner.setPosition(offset + length);
  scanner.scan();
  return plain[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

/** The library's own removal takes the neighbours' comments with it. */
function removeEntry(source: string, plain: string, value: Node): string {
  const entry = value.parent?.type === "property" ? value.parent : value;
  const siblings = entry.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(entry) - 1];
  const comma = commaAfter(plain, entry) ?? (previous && commaAfter(plain, previous));
  const withoutComma = (from: number, to: number): string =>
    comma !== undefined && comma >= from && comma < to
      ? source.slice(from, comma) + source.slice(comma + 1, to)
      : source.slice(from, to);
  const [before, after] = [withoutComma(0, entry.offset), withoutComma(entry.offset + entry.length, source.length)];
  return /^[ \t]*\n/.test(after) ? before.replace(/\n[ \t]*$/, "") + after.replace(/^[ \t]*/, "") : before + after;
}
