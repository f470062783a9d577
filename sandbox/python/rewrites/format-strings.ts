// Monty knows few format specs, and gets some of those wrong. So the library formats each field of an f-string.
import { literal } from "../signature.ts";
import { childrenOf, type Node, parse } from "../syntax.ts";
import type { Printer } from "./printer.ts";

const MARKS = ["{", "}", "FormatSelfDoc", "FormatConversion", "FormatSpec"];

/** `source` with spaces for its format specs, which Monty's parser would refuse. */
export function withoutSpecs(source: string): string {
  let text = "";
  parse(source)
    .cursor()
    .iterate(({ name, from, to }) => {
      if (name !== "FormatSpec") return true;
      text += source.slice(text.length, from) + source.slice(from, to).replace(/[^\n]/g, " ");
      return false;
    });
  return text + source.slice(text.length);
}

/** `{x!r:>{width}}` becomes `{format(repr(x), f">{width}")}`. */
export function formatField(field: Node, { script, print, copy, inPlaceOf }: Printer): string {
  const parts = childrenOf(field).filter(({ name }) => !MARKS.includes(name));
  const [selfDoc, conversion, spec] = MARKS.slice(2).map((name) => field.getChild(name));
  const end = (conversion ?? spec ?? field.lastChild!).from;
  let value = `(${parts.map(print).join(" ")})`;
  if (conversion || (selfDoc && !spec))
    value = `__converted(${value}, ${literal(conversion ? script.text(conversion).at(1)! : "r")})`;
  if (spec) {
    let string = field;
    while (string.name !== "FormatString") string = string.parent!;
    const [opening, quote] = /^\w+('''|"""|'|")/.exec(script.text(string))!;
    value = `__builtin_format(${value}, ${opening}${copy(spec).slice(1)}${quote})`;
  } else value = `__new_str(${value})`;
  const label = selfDoc ? `${literal(script.source.slice(field.from + 1, end))} + ` : "";
  return `{${inPlaceOf(field, label + value)}}`;
}
