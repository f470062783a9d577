import type { Unit } from "../../core/units.ts";
import { binary, type Expression, number, PREVIOUS } from "./expression.ts";
import type { Cursor } from "./tokens.ts";

// The leaves of the grammar: numbers, fractions, units, and names to look up.

export const REFERENCES =
  "it|that|this|result|answer|total|that result|this result|that number|this number|that value|that answer|that amount|that total|previous result|previous answer|last result|last answer";
export const SEPARATORS = ",|.|;|?|!|:|=|then|and";
export const VERBS =
  "add|subtract|take|multiply|divide|convert|express|round|double|triple|quadruple|halve|square|cube|increase|decrease|reduce|raise|give|what|how|tell|find|calculate|compute";
const ENDS_A_NAME = `${SEPARATORS}|+|-|*|/|^|(|)|%|plus|minus|times|multiplied|divided|squared|cubed|by|rounded|is how|is what`;

const LIST_WORD = /^(add|sum|total|between|difference|average|mean|ratio)$/;
const ORDINALS = "half third fourth fifth sixth seventh eighth ninth tenth".split(" ");

/** "third", "quarters", "5th". */
export function readOrdinal(cursor: Cursor): number | undefined {
  const word = cursor.peek().text.replace("halves", "half").replace("quarter", "fourth").replace("second", "half");
  const index = ORDINALS.indexOf(word.replace(/s$/, ""));
  const value = index >= 0 ? index + 2 : /^\d+(st|nd|rd|th)$/.test(word) ? parseInt(word) : undefined;
  if (value !== undefined) cursor.at++;
  return value;
}

/** "half", "a third", "three quarters". */
export function readWordFraction(cursor: Cursor): Expression | undefined {
  return cursor.attempt(() => {
    const numerator = cursor.number() ?? (cursor.take("a|an"), 1);
    const denominator = cursor.sees("second|seconds") ? undefined : readOrdinal(cursor);
    return denominator === undefined ? undefined : binary("/", number(numerator), number(denominator));
  });
}

/** "3/4". */
export function readSlashFraction(cursor: Cursor): Expression | undefined {
  return cursor.attempt(() => {
    const [above, slash, below] = [cursor.number(), cursor.take("/"), cursor.number()];
    if (above === undefined || !slash || below === undefined || cursor.sees("^|squared|cubed|!|%")) return undefined;
    return binary("/", number(above), number(below));
  });
}

/** The unit after a number. There, "in" is inches unless the name of a unit follows it. */
export function readMeasure(cursor: Cursor): Unit | undefined {
  return cursor.attempt(() => {
    const isPreposition = cursor.sees("in") && !cursor.sees("in in|in to|in into|in as") && readsTarget(cursor);
    return isPreposition || cursor.sees("in total|in all") ? undefined : cursor.unit();
  });
}

/** "in km", "converted to miles". */
export function readTarget(cursor: Cursor): Unit | undefined {
  return cursor.attempt(() => {
    cursor.take("is|be|converted|expressed|measured|weigh|equal");
    if (!cursor.take("in|to|into|as|how many|= how many|equals how many|equal to how many|makes how many|what in|= ?"))
      return undefined;
    cursor.take("a|an|the");
    return cursor.unit();
  });
}

function readsTarget(cursor: Cursor): boolean {
  const start = cursor.at;
  const found = readTarget(cursor) !== undefined;
  cursor.at = start;
  return found;
}

/** "2", "2 and a half", "1 1/2". */
function readAmount(cursor: Cursor): Expression | undefined {
  const whole = cursor.number();
  if (whole === undefined) return undefined;
  const part = cursor.attempt(() => {
    const fraction = cursor.take("and") ? readWordFraction(cursor) : readSlashFraction(cursor);
    return cursor.sees("of") ? undefined : fraction;
  });
  return part ? binary("+", number(whole), part) : number(whole);
}

/** A number with its unit, if it has one: "3", "a mile", "3/4 inch", "5 feet 11 inches". */
export function readQuantity(cursor: Cursor): Expression | undefined {
  const followsSymbol = /^[/^]$/.test(cursor.peek(-1).text);
  const measured = (read: () => Expression | undefined): Expression | undefined =>
    cursor.attempt((): Expression | undefined => {
      const of = read();
      const unit = of && readMeasure(cursor);
      return unit && { kind: "measure", of, unit };
    });
  const first =
    measured(() => (followsSymbol ? undefined : readSlashFraction(cursor))) ??
    measured(() => (cursor.take("a|an") ? number(1) : readAmount(cursor)));
  if (first?.kind !== "measure") return readAmount(cursor);

  const second = cursor.attempt((): Expression | undefined => {
    if (cursor.take("and a half")) return { ...first, of: number(0.5) };
    // "5 feet and 3 inches" is one length, unless a list is being read.
    if (/^(ft|lb|st)$/.test(first.unit.symbol) && !cursor.tokens.some(({ text }) => LIST_WORD.test(text)))
      cursor.take("and");
    const of = readAmount(cursor);
    const unit = of && readMeasure(cursor);
    // "5 foot 11" leaves its inches unsaid.
    if (of && !unit && first.unit.symbol === "ft" && cursor.peek(-2).text !== "and")
      return { ...first, of: binary("/", of, number(12)) };
    const isPart = unit?.dimension === first.unit.dimension && unit.factor < first.unit.factor && !unit.offset;
    return of && isPart ? { kind: "measure", of, unit } : undefined;
  });
  cursor.take("tall|long|high|wide|deep");
  return second ? binary("+", first, second) : first;
}

/** The previous answer, the year, a constant, or else words to look up. */
export function readName(cursor: Cursor): Expression {
  const constant = cursor.take("pi|e");
  if (constant) return { kind: "number", value: constant as "pi" | "e" };
  if (cursor.take("current year|this year|year is it now|year is it|year it is|year are we in|year now"))
    return { kind: "year" };
  if (cursor.take("that many|this many"))
    return { kind: "measure", of: PREVIOUS, unit: cursor.unit() ?? cursor.fail() };
  if (cursor.take(REFERENCES)) return PREVIOUS;
  if (cursor.sees(VERBS) || !/^\p{L}/u.test(cursor.peek().text)) cursor.fail();

  const words: string[] = [];
  while (!cursor.done && !readsTarget(cursor)) {
    const joinsTwo = cursor.sees("and") && words.includes("between") && !words.includes("and");
    const isRange = /^(distance|far)$/.test(words[0] ?? "");
    if ((cursor.sees(ENDS_A_NAME) && !joinsTwo) || (cursor.sees("from") && !isRange)) break;
    // A number that is not part of a name, as in "Apollo 11", belongs to a sum that was not understood.
    if (cursor.peek().value !== undefined && cursor.sees("is|of|in|to", -1)) cursor.fail();
    words.push(cursor.peek().text);
    cursor.at++;
  }
  return words.length > 0 ? { kind: "lookup", query: words.join(" ") } : cursor.fail();
}
