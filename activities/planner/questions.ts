import type { Unit } from "../../core/units.ts";
import { binary, type Expression, number, PREVIOUS } from "./expression.ts";
import { readExpression, readSum } from "./grammar.ts";
import { readTarget, SEPARATORS } from "./operands.ts";
import type { Cursor } from "./tokens.ts";

export interface ValueRequest {
  kind: "value";
  expression: Expression;
  /** It only states a quantity, which a later clause has to use. */
  isGiven?: boolean;
  /** The answer before it is wanted too: "in feet and in inches". */
  keepsPrevious?: boolean;
  isPercentage?: boolean;
}

export function value(expression: Expression, more?: Partial<ValueRequest>): ValueRequest {
  return { kind: "value", expression, ...more };
}

/** A unit that ends its clause. */
export function lastUnit(cursor: Cursor): Unit | undefined {
  const unit = cursor.unit();
  return cursor.done || cursor.sees(SEPARATORS) ? unit : undefined;
}

export function percentage(part: Expression, whole: Expression | undefined): ValueRequest {
  const share = whole ? binary("/", part, whole) : part;
  return { kind: "value", expression: binary("*", share, number(100)), isPercentage: true };
}

/** Questions that name what they want before what they start from. */
export function readSpecialQuestion(cursor: Cursor): ValueRequest | undefined {
  if (cursor.take("what % of|what percentage of")) {
    const whole = readSum(cursor);
    cursor.expect("is");
    return percentage(readSum(cursor), whole);
  }
  if (cursor.take("what % is|what percentage is")) {
    const part = readSum(cursor);
    const isShare =
      part.kind === "binary" && (part.operator === "/" || cursor.tokens.some(({ text }) => text === "of"));
    return isShare && /^[*/]$/.test(part.operator) ? percentage(part.left, part.right) : undefined;
  }
  cursor.take("the");
  if (cursor.take("% change from|percentage change from|% increase from|percentage increase from")) {
    const before = readSum(cursor);
    cursor.expect("to");
    return percentage(binary("-", readSum(cursor), before), before);
  }
  if (cursor.take("how many years")) {
    const direction = cursor.expect("ago was|ago did|ago|since|have passed since|has it been since|until|till");
    const [year, other]: [Expression, Expression] = [{ kind: "year" }, readSum(cursor)];
    return value(/til/.test(direction) ? binary("-", other, year) : binary("-", year, other));
  }
  if (cursor.take("what year will it be in|what year was it")) {
    const operator = cursor.peek(-1).text === "in" ? "+" : "-";
    const years = readSum(cursor);
    cursor.expect("years|year");
    return value(binary(operator, { kind: "year" }, years));
  }
  if (cursor.take("how many times does")) {
    const divisor = readSum(cursor);
    cursor.expect("go into|fit into|fit in");
    return value(binary("/", readSum(cursor), divisor));
  }
  if (
    cursor.sees("how") &&
    cursor.sees("long|tall|high|far|wide|deep|heavy|hot|cold|warm", 1) &&
    cursor.sees("is|was", 2)
  ) {
    cursor.at += 3;
    const expression = readExpression(cursor);
    // With a name, the adjective says which of its figures to look up.
    return JSON.stringify(expression).includes('"lookup"') ? undefined : value(expression);
  }
  return readConversionFirst(cursor);
}

/** "how many feet are in a mile", "the Fahrenheit equivalent of 25 C", "kg to lb: 70". */
function readConversionFirst(cursor: Cursor): ValueRequest | undefined {
  const isAsked = cursor.take("how many|number of");
  const unit = cursor.unit() ?? cursor.fail();
  const to = cursor.attempt(() => (cursor.sees("to") ? readTarget(cursor) : undefined));
  if (to) {
    cursor.take(":|for|of");
    return value({ kind: "convert", of: { kind: "measure", of: readSum(cursor), unit }, unit: to });
  }
  if (!isAsked && !cursor.take("equivalent of|value of") && !cursor.sees("in|per")) return undefined;
  cursor.take("are there|is there|are|is|does|do|would|will");
  cursor.take("in|to|make|make up|equal|equals|equal to|per|fit in|go into");
  const one = cursor.attempt(() => lastUnit(cursor));
  const isImplied = cursor.done || cursor.sees(SEPARATORS);
  const of: Expression = one ? { kind: "measure", of: number(1), unit: one } : isImplied ? PREVIOUS : readSum(cursor);
  cursor.take("weigh|come to");
  return value(readExpression(cursor, { kind: "convert", of, unit }));
}
