import type { Unit } from "../../core/units.ts";

export type Operator = "+" | "-" | "*" | "/" | "%" | "^";

/** What a prompt asks to be worked out. */
export type Expression =
  | { kind: "number"; value: number | "pi" | "e" }
  | { kind: "previous" }
  | { kind: "year" }
  | { kind: "lookup"; query: string }
  | { kind: "percent" | "negative" | "factorial"; of: Expression }
  /** `measure` says what unit a number is in; `convert` changes it. */
  | { kind: "measure" | "convert"; of: Expression; unit: Unit }
  | { kind: "binary"; operator: Operator; left: Expression; right: Expression }
  | { kind: "function"; name: string; of: Expression[] };

export const PREVIOUS: Expression = { kind: "previous" };

export function number(value: number): Expression {
  return { kind: "number", value };
}

export function call(name: string, ...of: Expression[]): Expression {
  return { kind: "function", name, of };
}

/** As people mean it, "80 plus 15%" adds 15% of 80. */
export function binary(operator: Operator, left: Expression, right: Expression): Expression {
  if ((operator === "+" || operator === "-") && right.kind === "percent" && left.kind !== "percent")
    return binary("*", left, { kind: "binary", operator, left: number(1), right });
  return { kind: "binary", operator, left, right };
}
