import type { Brief, FunctionDeclaration } from "../core/tools.ts";
import { type Field, type Shape, shapeOf } from "./shape.ts";

export type BriefDeclaration = FunctionDeclaration & { brief: Brief };

/** How a language writes the parts of a function's line. */
export interface Notation {
  /** Its arguments, under the names that scripts write. */
  parameters(tool: FunctionDeclaration): Field[];
  call(tool: FunctionDeclaration, parameters: string): string;
  /** What stands between the call and its result. */
  gives: string;
  list(item: string): string;
  /** The name of a type that has no parts to show. */
  type(shape: Shape): string;
  comment(text: string): string;
}

/** The values that a field can have, if they are few and fixed. A wrong guess at one could pass the type check. */
function choicesOf(shape: Shape): string | undefined {
  const options = shape.kind === "union" ? shape.options : [shape];
  const values = options.flatMap((option) => (option.kind === "literal" ? [option.value] : []));
  return values.length === options.length ? values.join("|") : undefined;
}

/** A line for each function, with the names of its arguments and of its result's keys, but not their types. */
export function printBriefs(tools: readonly BriefDeclaration[], notation: Notation): string {
  // Choices and results that several functions share are spelt out only for the first.
  const speltChoices = new Set<string>();
  const firstToGive = new Map<string, string>();

  function keys(fields: Field[], { omit = [] }: Brief): string {
    const shown = fields.filter(({ name }) => !omit.includes(name));
    const texts = shown.map(({ name, required, shape }) => {
      const key = required ? name : `${name}?`;
      const choices = choicesOf(shape);
      if (!choices || speltChoices.has(`${name} ${choices}`)) return key;
      speltChoices.add(`${name} ${choices}`);
      return `${key}: ${choices}`;
    });
    return texts.join(", ");
  }

  function result(shape: Shape, brief: Brief): string {
    if (shape.kind === "unknown" || shape.kind === "null") return "";
    if (shape.kind === "array") {
      const item = result(shape.items, brief);
      return item && notation.list(item);
    }
    if (shape.kind !== "object" || shape.fields.length === 0) return notation.type(shape);
    const shown = keys(shape.fields, brief);
    return shown && `{${shown}}`;
  }

  function line(tool: BriefDeclaration): string {
    const { brief, output = true, path } = tool;
    const call = notation.call(tool, keys(notation.parameters(tool), brief));
    const { root } = shapeOf(output);
    const first = firstToGive.get(JSON.stringify(root));
    const gives = first ? `as ${first}` : result(root, brief);
    if (!first && gives.startsWith("{")) firstToGive.set(JSON.stringify(root), path.join("."));
    return call + (gives && notation.gives + gives) + (brief.note ? ` ${notation.comment(brief.note)}` : "");
  }

  return tools
    .toSorted((a, b) => a.path.length - b.path.length)
    .map(line)
    .join("\n");
}
