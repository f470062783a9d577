import type { JsonSchema } from "../../core/json.ts";
import type { FunctionDeclaration } from "../../core/tools.ts";
import { type Field, type ObjectShape, type Shape, shapeOf } from "../shape.ts";

interface Style {
  /** Goes before the names of shared types, to keep them apart from other functions'. */
  prefix: string;
  /** What a part with no type is called. */
  unknown: "unknown" | "any";
  described: boolean;
}

export interface Signature {
  /** `(args: …)` */
  takes: string;
  /** `Promise<…>` */
  gives: string;
  /** The `type` declarations that it refers to. */
  types: string[];
}

/** Any text as a comment to the end of the line, in which nothing needs escaping. */
export function lineComment(text: string): string {
  return `// ${text.replace(/\s+/g, " ").trim()}`;
}

/** A comment that code can follow. A glob in it would end a block comment, and escaping would change the glob. */
function innerComment(text: string): string {
  const line = lineComment(text);
  return line.includes("*/") ? `${line}\n` : `/*${line.slice(2)} */ `;
}

/** Line separators are legal in JSON strings, but would shift line numbers. */
export function quote(value: unknown): string {
  return JSON.stringify(value).replace(/[\u2028\u2029]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

function printField(field: Field, style: Style): string {
  const { name, description = "" } = field;
  const statesDefault = field.default === undefined || field.default === null || /default/i.test(description);
  const note = statesDefault ? description : `${description} (default ${quote(field.default)})`;
  const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : quote(name);
  const comment = style.described && note ? innerComment(note) : "";
  return `${comment}${key}${field.required ? "" : "?"}: ${print(field.shape, style)}`;
}

function printObject({ fields, rest }: ObjectShape, style: Style): string {
  const values = rest && (rest.kind === "unknown" ? "any" : print(rest, style));
  if (fields.length === 0) return `{[key: string]: ${values ?? "never"}}`;
  // Declared fields would have to fit a typed index signature.
  return `{${[...fields.map((field) => printField(field, style)), ...(rest ? ["[key: string]: any"] : [])].join(", ")}}`;
}

function print(shape: Shape, style: Style): string {
  switch (shape.kind) {
    case "unknown":
      return style.unknown;
    case "integer":
      return "number";
    case "literal":
      return quote(shape.value);
    case "array":
      return shape.items.kind === "union" ? `(${print(shape.items, style)})[]` : `${print(shape.items, style)}[]`;
    case "object":
      return printObject(shape, style);
    case "union":
      return [...new Set(shape.options.map((option) => print(option, style)))].join("|");
    case "ref":
      return style.prefix + shape.name;
    default:
      return shape.kind;
  }
}

function typeOf(schema: JsonSchema, style: Style): { root: Shape; text: string; types: string[] } {
  const { root, definitions } = shapeOf(schema);
  const types = [...definitions].map(([name, shape]) => `type ${style.prefix}${name} = ${print(shape, style)}`);
  return { root, text: print(root, style), types };
}

function parameter(root: Shape, text: string): string {
  if (root.kind === "union") return `args: ${text}`;
  if (root.kind !== "object") return "args?: any";
  return `args${root.fields.some(({ required }) => required) ? "" : "?"}: ${text}`;
}

/** `described` is for readers, and adds descriptions and learned shapes. The type check needs neither. */
export function signatureOf(tool: FunctionDeclaration, name: string, described: boolean): Signature {
  const input = typeOf(tool.input, { prefix: `${name}$`, unknown: "unknown", described });
  const result: Style = { prefix: `${name}$$`, unknown: "any", described: false };
  const output = typeOf(tool.output ?? true, result);
  const learned = described && !tool.output && tool.learnedOutput && typeOf(tool.learnedOutput, result).text;
  const hint = learned ? ` ${innerComment(`seen: ${learned}`).replace(/ $/, "")}` : "";
  const takesNothing = input.root.kind === "object" && input.root.fields.length === 0 && !input.root.rest;
  const args = described && takesNothing ? "" : parameter(input.root, input.text);
  return { takes: `(${args})`, gives: `Promise<${output.text}${hint}>`, types: [...input.types, ...output.types] };
}
