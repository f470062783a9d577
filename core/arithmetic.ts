/** An expression that cannot be read, or has no value. */
class ArithmeticError extends Error {
  override name = "ArithmeticError";
}

/** The fault is in how it is written, not in its values. */
export class UnreadableExpression extends ArithmeticError {}

const MAX_LENGTH = 10_000;
const MAX_DEPTH = 200;

const CONSTANTS = new Map(Object.entries({ pi: Math.PI, π: Math.PI, e: Math.E }));

const add = (a: number, b: number): number => withoutNoiseOf(Math.max(Math.abs(a), Math.abs(b)), a + b);
const sine = (angle: number): number => withoutNoiseOf(Math.min(Math.abs(angle), 100), Math.sin(angle));
const cosine = (angle: number): number => withoutNoiseOf(Math.min(Math.abs(angle), 100), Math.cos(angle));

/** Each with the fewest and the most arguments that it takes. */
const FUNCTIONS = new Map<string, [apply: (...values: number[]) => number, fewest: number, most: number]>([
  ...(["sqrt", "cbrt", "abs", "floor", "ceil", "exp", "log2", "log10"] as const).map(
    (name): [string, [(value: number) => number, 1, 1]] => [name, [Math[name], 1, 1]],
  ),
  ["sin", [sine, 1, 1]],
  ["cos", [cosine, 1, 1]],
  ["tan", [(angle) => sine(angle) / cosine(angle), 1, 1]],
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

/** A whole number that missed by that noise alone. Without this, the floor of 4.35 * 100 would be 434. */
function nearWhole(value: number): number {
  const whole = Math.round(value);
  return Math.abs(value) < 1e12 && Math.abs(value - whole) <= 4 * Number.EPSILON * Math.abs(value) ? whole : value;
}

/** Drops noise of the size that `source` has, which is all that is left of 0.1 + 0.2 - 0.3 or of sin(pi). */
function withoutNoiseOf(source: number, value: number): number {
  const rounded = Number(value.toFixed(Math.min(Math.max(14 - Math.floor(Math.log10(source)), 0), 100)));
  return Math.abs(rounded - value) <= 2 * Number.EPSILON * source ? rounded : value;
}

function remainder(a: number, b: number): number {
  return Number.isInteger(a) && Number.isInteger(b) ? a % b : add(a, -b * Math.trunc(nearWhole(a / b)));
}

/** Halves go away from zero, as on paper. */
export function round(value: number, decimals = 0): number {
  return (Math.sign(value) * Math.round(tidy(Math.abs(value) * 10 ** decimals))) / 10 ** decimals;
}

function factorial(value: number): number {
  if (!Number.isInteger(value) || value < 0) throw new ArithmeticError("a factorial needs a whole number from 0 up.");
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
  if (expression.length > MAX_LENGTH) throw new ArithmeticError(`the text is over ${MAX_LENGTH} characters long.`);
  const tokens = tokensOf(expression);
  let at = 0;
  let depth = 0;
  const take = (token: string): boolean => tokens[at] === token && ++at > 0;
  const unexpected = (): ArithmeticError =>
    new UnreadableExpression(
      `${at < tokens.length ? `"${tokens[at]}" is unexpected` : "the expression ends too soon"}. Use numbers, + - * / % ^ !, parentheses, pi, e and ${[...FUNCTIONS.keys()].join(", ")}.`,
    );
  const finite = (value: number): number => {
    if (Number.isFinite(value)) return nearWhole(value);
    throw new ArithmeticError(Number.isNaN(value) ? "the result is not a real number." : "the result is out of range.");
  };

  function sum(): number {
    let value = product();
    for (;;) {
      if (take("+")) value = add(value, product());
      else if (take("-")) value = add(value, -product());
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
      else if (take("%") || take("mod")) value = remainder(value, divisor());
      else return value;
    }
  }

  function signed(): number {
    if (++depth > MAX_DEPTH) throw new UnreadableExpression(`the expression is nested over ${MAX_DEPTH} deep.`);
    const value = take("-") ? -signed() : take("+") ? signed() : power();
    depth--;
    return finite(value);
  }

  function power(): number {
    let value = operand();
    if (take("!")) value = factorial(nearWhole(value));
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
    const isBracketed = take("(");
    const values = [isBracketed ? sum() : signed()];
    while (isBracketed && take(",")) values.push(sum());
    const [apply, fewest, most] = known;
    if (values.length < fewest || values.length > most)
      throw new ArithmeticError(`${token} was given too ${values.length > most ? "many" : "few"} arguments.`);
    return apply(...(isBracketed ? closed(values) : values));
  }

  const value = sum();
  if (at < tokens.length) throw unexpected();
  return tidy(value);
}
