import { binary, call, type Expression, number, type Operator, PREVIOUS } from "./expression.ts";
import {
  readMeasure,
  readName,
  readOrdinal,
  readQuantity,
  readSlashFraction,
  readTarget,
  readWordFraction,
  SEPARATORS,
  VERBS,
} from "./operands.ts";
import type { Cursor } from "./tokens.ts";

// From the loosest to the tightest: conversion and rounding, sums, products, signs and "half of", powers, operands.
// Each level takes its left side ready-made as `first`, which is how "then times 3" goes on from the last result.

type Rule<Input> = [phrases: string, build: (input: Input) => Expression];

const fold = (operator: Operator, list: Expression[]): Expression =>
  list.reduce((left, right) => ({ kind: "binary", operator, left, right }));
const named = (phrases: string, name: string): Rule<Expression> => [phrases, (of) => call(name, of)];

const OF_ONE: Rule<Expression>[] = [
  named("square root|sqrt|root|√", "sqrt"),
  named("cube root|cubic root|cbrt", "cbrt"),
  named("absolute value|abs", "abs"),
  named("natural log|natural logarithm|ln", "ln"),
  named("log|logarithm|log10", "log10"),
  named("sine|sin", "sin"),
  named("cosine|cos", "cos"),
  named("tangent|tan", "tan"),
  ...["log2", "exp", "floor", "ceil"].map((name) => named(name, name)),
  ["factorial", (of) => ({ kind: "factorial", of })],
  ["square", (of) => binary("^", of, number(2))],
  ["cube", (of) => binary("^", of, number(3))],
  ["twice|double", (of) => binary("*", of, number(2))],
  ["triple|thrice", (of) => binary("*", of, number(3))],
  ["quadruple", (of) => binary("*", of, number(4))],
  ["halve", (of) => binary("/", of, number(2))],
  ["reciprocal", (of) => binary("/", number(1), of)],
];

const OF_MANY: Rule<Expression[]>[] = [
  ["sum of|total of|sum|add up|add together", (list) => fold("+", list)],
  ["product of", (list) => fold("*", list)],
  ["quotient of|ratio of", (list) => fold("/", list)],
  ["difference between|difference of", (list) => call("abs", fold("-", list))],
  ["average of|mean of|average", (list) => binary("/", fold("+", list), number(list.length))],
  ["maximum of|max of|largest of|larger of|max", (list) => call("max", ...list)],
  ["minimum of|min of|smallest of|smaller of|min", (list) => call("min", ...list)],
];

export function readExpression(cursor: Cursor, first?: Expression): Expression {
  let value = readSum(cursor, first);
  for (;;) {
    const from = cursor.attempt(() => (cursor.take("from") ? cursor.unit() : undefined));
    if (from) value = { kind: "measure", of: value, unit: from };
    const unit = readTarget(cursor);
    const next: Expression | undefined = unit ? { kind: "convert", of: value, unit } : readRounding(cursor, value);
    if (!next) return value;
    value = readSum(cursor, next);
  }
}

/** "rounded to 2 decimals", "to the nearest hundred". */
export function readRounding(cursor: Cursor, value: Expression): Expression | undefined {
  const isAnnounced = cursor.take("rounded|rounded off");
  const direction = cursor.take("up|down");
  if (direction) return call(direction === "up" ? "ceil" : "floor", value);
  const decimals = cursor.attempt((): number | undefined => {
    if (cursor.take("to the nearest|to nearest|to a")) {
      if (cursor.take("whole number|integer") ?? cursor.unit()) return 0;
      const part = cursor.take("tenth|hundredth|cent|thousandth");
      const places = part ? ({ tenth: 1, thousandth: 3 }[part] ?? 2) : -Math.log10(cursor.number() ?? NaN);
      return Number.isInteger(places) ? places : undefined;
    }
    const places = cursor.take("to|with") ? cursor.number() : undefined;
    return cursor.take("decimal places|decimal place|decimals|decimal|places|dp") ? places : undefined;
  });
  if (decimals) return call("round", value, number(decimals));
  return isAnnounced || decimals === 0 ? call("round", value) : undefined;
}

export function readSum(cursor: Cursor, first?: Expression): Expression {
  let value = readProduct(cursor, first);
  for (;;) {
    if (cursor.sees("all squared|all cubed|all times|all divided|all multiplied|all over") && cursor.take("all"))
      value = readProduct(cursor, value);
    else if (cursor.take("more than|greater than|on top of")) value = binary("+", readProduct(cursor), value);
    else if (cursor.take("less than|fewer than|subtracted from|off|off of|discount on"))
      value = binary("-", readProduct(cursor), value);
    else if (cursor.take("+|plus|added to|increased by")) value = binary("+", value, readProduct(cursor));
    else if (cursor.take("-|minus|less|take away|decreased by|reduced by"))
      value = binary("-", value, readProduct(cursor));
    else return value;
  }
}

function readProduct(cursor: Cursor, first?: Expression): Expression {
  let value = first ? readPower(cursor, first) : readSigned(cursor);
  for (;;) {
    if (cursor.take("*|x|times|multiplied by|of|lots of") ?? cursor.sees("(|pi"))
      value = binary("*", value, readSigned(cursor));
    else if (cursor.take("/")) value = binary("/", value, readSigned(cursor));
    else if (cursor.take("divided by|over|out of")) value = binary("/", value, readDivisor(cursor));
    else if (cursor.take("%|mod|modulo")) value = binary("%", value, readSigned(cursor));
    else return value;
  }
}

/** After words, a slash binds tighter: "6 divided by 1/2" is 12. */
export function readDivisor(cursor: Cursor): Expression {
  return readSlashFraction(cursor) ?? readSigned(cursor);
}

function readSigned(cursor: Cursor): Expression {
  if (cursor.take("-|minus|negative")) return { kind: "negative", of: readSigned(cursor) };
  cursor.take("+");
  cursor.take("the");
  return readPrefixed(cursor) ?? readPower(cursor, readOperand(cursor));
}

function readPrefixed(cursor: Cursor): Expression | undefined {
  const argument = (): Expression => {
    if (cursor.done || cursor.sees(SEPARATORS)) return PREVIOUS;
    const of = readSigned(cursor);
    return cursor.take("degrees|°") ? binary("/", binary("*", of, { kind: "number", value: "pi" }), number(180)) : of;
  };
  for (const [phrases, build] of OF_ONE) {
    if (!cursor.take(phrases)) continue;
    return cursor.sees("(") ? readPower(cursor, build(readOperand(cursor))) : (cursor.take("of"), build(argument()));
  }
  for (const [phrases, build] of OF_MANY) {
    if (!cursor.sees(phrases) || cursor.sees("average distance|average height")) continue;
    cursor.take(phrases);
    const isBracketed = cursor.peek(-1).text !== "of" && cursor.take("(");
    const list = readList(cursor);
    if (isBracketed) cursor.expect(")");
    return list.length > 1 ? build(list) : cursor.fail();
  }
  if (cursor.take("remainder of|remainder when")) {
    const left = readSigned(cursor);
    cursor.expect("divided by|is divided by|/");
    return binary("%", left, readSigned(cursor));
  }
  const degree = cursor.attempt(() => {
    const ordinal = readOrdinal(cursor);
    return cursor.take("root of") ? ordinal : undefined;
  });
  if (degree) return binary("^", argument(), binary("/", number(1), number(degree)));
  return undefined;
}

/** "1, 2 and 3". It ends before "and convert…". */
export function readList(cursor: Cursor): Expression[] {
  const list = [readSum(cursor)];
  for (;;) {
    const joint = cursor.sees(", and|,|and");
    const next = joint?.split(" ").length ?? 0;
    if (!joint || !cursor.peek(next).text || cursor.sees(`${VERBS}|then|in|to|rounded|times|plus|divided`, next))
      return list;
    cursor.take(joint);
    const isLast = joint.endsWith("and") && !cursor.tokens.slice(cursor.at).some(({ text }) => text === "and");
    // After plain items, an operator in words applies to the whole: "the sum of 2 and 3 times 4" is 20.
    if (isLast && list.every(({ kind }) => kind !== "binary") && !cursor.sees("+|-|*|/|x", 1))
      return [...list, readSigned(cursor)];
    list.push(readSum(cursor));
  }
}

function readPower(cursor: Cursor, base: Expression): Expression {
  if (cursor.take("squared")) return readPower(cursor, binary("^", base, number(2)));
  if (cursor.take("cubed")) return readPower(cursor, binary("^", base, number(3)));
  if (cursor.take("doubled")) return binary("*", base, number(2));
  if (cursor.take("halved")) return binary("/", base, number(2));
  if (cursor.take("^")) return binary("^", base, readSigned(cursor));
  const exponent = cursor.attempt((): Expression | undefined => {
    cursor.take("raised");
    if (cursor.take("to the power of|to the power|to power")) return readDivisor(cursor);
    if (!cursor.take("to the")) return undefined;
    const value = cursor.number() ?? readOrdinal(cursor);
    cursor.take("power");
    return value === undefined ? undefined : number(value);
  });
  return exponent ? binary("^", base, exponent) : base;
}

function readOperand(cursor: Cursor): Expression {
  if (cursor.take("(")) {
    const of = readExpression(cursor);
    cursor.expect(")");
    const unit = readMeasure(cursor);
    return unit ? { kind: "measure", of, unit } : readSuffix(cursor, of);
  }
  const fraction = readWordFraction(cursor);
  if (fraction) {
    if (cursor.take("of") ?? cursor.sees("a|an|the|that|it") ?? cursor.peek().value)
      return binary("*", fraction, readSigned(cursor));
    const unit = readMeasure(cursor);
    return unit ? { kind: "measure", of: fraction, unit } : fraction;
  }
  if (cursor.peek(1).value !== undefined) cursor.take("a|an");
  const quantity = readQuantity(cursor);
  return quantity ? readSuffix(cursor, quantity) : readName(cursor);
}

function readSuffix(cursor: Cursor, of: Expression): Expression {
  // "What is 2 + 2!" exclaims; "5!" and "3! + 1" do not.
  const exclaims =
    cursor.at === cursor.tokens.length - 1 &&
    cursor.tokens.filter(({ value }) => value !== undefined).length > 1 &&
    !cursor.tokens.slice(0, -1).some(({ text }) => text === "!");
  if (cursor.take(exclaims ? "factorial" : "factorial|!")) return { kind: "factorial", of };
  // Before a number, % is the remainder.
  if (cursor.peek(1).value !== undefined || cursor.sees("% (") || !cursor.take("%")) return of;
  const percent: Expression = { kind: "percent", of };
  return cursor.take("of|tip on|tax on|tip for") ? binary("*", percent, readSigned(cursor)) : percent;
}
