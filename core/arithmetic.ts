/** An expression that cannot be read, or has no value. */
export class ArithmeticError extends Error {
  override name = "ArithmeticError";
}

const MAX_LENGTH = 10_000;
const MAX_DEPTH = 200;

const CONSTANTS = new Map(Object.entries({ pi: Math.PI, π: Math.PI, e: Math.E }));

/** Each with the fewest and the most arguments that it takes. */
const FUNCTIONS = new Map<string, [apply: (...values: number[]) => number, fewest: number, most: number]>([
  ...(["sqrt", "cbrt", "abs", "floor", "ceil", "exp", "log2", "log10", "sin", "cos", "tan"] as const).map(
    (name): [string, [(value: number) => number, 1, 1]] => [name, [Math[name], 1, 1]],
  ),
  ["ln", [Math.log, 1, 1]],
  ["log", [(value, base = 10) => Math.log(value) / Math.log(base), 1, 2]],
  ["pow", [Math.pow, 2, 2]],
  ["round", [round, 1, 2]],
  ["min", [Math.min, 1, Infinity]],
  ["max", [Math.max, 1, Infinity]],
]);

/** Drops the noise of binary fractions, so that 0.1 + 0.2 is 0.3. */
export function tidy(value: number): number {
  return (Number.isSafeInteger(value) ? value : Number(value.toPrecision(15))) + 0;
}

/** Halves go away from zero, as on paper. */
export function round(value: number, decimals = 0): number {
  return (Math.sign(value) * Math.round(tidy(Math.abs(value) * 10 ** decimals))) / 10 ** decimals;
}

function factorial(value: number): number {
  if (!Number.isInteger(value) || value < 0)
    throw new ArithmeticError("a factorial needs a whole number, not below zero.");
  let product = 1;
  for (let factor = 2; factor <= value && product < Infinity; factor++) product *= factor;
  return product;
}

function tokensOf(expression: string): string[] {
  // Beside a function's arguments, a comma cannot also group thousands.
  const plain = /[a-z]\d*\s*\(/i.test(expression) ? expression : expression.replace(/(?<=\d),(?=\d{3}(?!\d))/g, "");
  const aliases: Record<string, string> = { "**": "^", "×": "*", "·": "*", x: "*", of: "*", "÷": "/", "−": "-" };
  const tokens = plain.toLowerCase().match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|log\d+|[a-z]+|\*\*|\S/gu) ?? [];
  return tokens.map((token) => (Object.hasOwn(aliases, token) ? aliases[token]! : token));
}

const startsOperand = (token = ""): boolean => /^[\d.(π]/.test(token) || CONSTANTS.has(token) || FUNCTIONS.has(token);

/** The value of an arithmetic expression. It is parsed, never run as code. */
export function evaluate(expression: string): number {
  if (expression.length > MAX_LENGTH)
    throw new ArithmeticError(`the expression is over ${MAX_LENGTH} characters long.`);
  const tokens = tokensOf(expression);
  let at = 0;
  let depth = 0;
  const take = (token: string): boolean => tokens[at] === token && ++at > 0;
  const unexpected = (): ArithmeticError =>
    new ArithmeticError(
      `${at < tokens.length ? `"${tokens[at]}" is unexpected` : "the expression ends too soon"}. Use numbers, + - * / % ^ !, parentheses, pi, e and ${[...FUNCTIONS.keys()].join(", ")}.`,
    );
  const finite = (value: number): number => {
    if (Number.isFinite(value)) return value;
    throw new ArithmeticError(Number.isNaN(value) ? "the result is not a real number." : "the result is out of range.");
  };

  function sum(): number {
    let value = product();
    for (;;) {
      if (take("+")) value += product();
      else if (take("-")) value -= product();
      else return finite(value);
    }
  }

  function divisor(): number {
    const value = signed();
    if (value === 0) throw new ArithmeticError("division by zero has no result.");
    return value;
  }

  function product(): number {
    let value = signed();
    for (;;) {
      if (take("*") || tokens[at] === "(") value *= signed();
      else if (take("/")) value /= divisor();
      else if (take("%") || take("mod")) value %= divisor();
      else return value;
    }
  }

  function signed(): number {
    if (++depth > MAX_DEPTH) throw new ArithmeticError(`the expression is nested over ${MAX_DEPTH} deep.`);
    const value = take("-") ? -signed() : take("+") ? signed() : power();
    depth--;
    return finite(value);
  }

  function power(): number {
    let value = operand();
    if (take("!")) value = factorial(value);
    // Before an operand, % is the remainder.
    if (!startsOperand(tokens[at + 1]) && take("%")) value /= 100;
    return take("^") ? value ** signed() : value;
  }

  function closed<Value>(value: Value): Value {
    if (!take(")")) throw unexpected();
    return value;
  }

  function operand(): number {
    if (take("(")) return closed(sum());
    const token = tokens[at] ?? "";
    if (!startsOperand(token) || token === ".") throw unexpected();
    at++;
    const known = FUNCTIONS.get(token);
    if (!known) return CONSTANTS.get(token) ?? Number(token);
    if (!take("(")) throw unexpected();
    const values = [sum()];
    while (take(",")) values.push(sum());
    const [apply, fewest, most] = known;
    if (values.length < fewest || values.length > most)
      throw new ArithmeticError(`${token} was given too ${values.length > most ? "many" : "few"} arguments.`);
    return apply(...closed(values));
  }

  const value = sum();
  if (at < tokens.length) throw unexpected();
  return tidy(value);
}
