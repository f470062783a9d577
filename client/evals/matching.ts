import { evaluate, round } from "../../core/arithmetic.ts";
import { isJsonObject, type Json } from "../../core/json.ts";
import { findUnit } from "../../core/units.ts";
import type { GoldCall } from "./tasks.ts";

export interface MadeCall {
  tool: string;
  args: Json;
}

/** A word or a number. A number knows how many decimals it was written with. */
type Piece = string | { value: number; decimals: number };

/** Rounding may not move a value further than this, or a gold 1 would match 0.58. */
const MAX_ROUNDING = 0.05;

/** A hyphen after a word or a digit is no minus sign, and `1.2.3` or `x86` is a word. */
const PIECE =
  /(?<number>(?:(?<![\p{L}\d])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\p{L}\d.])(?=\.\d))(?:\.\d+)?(?:e[+-]?\d+)?)(?!\.?\d)|\d+(?:\.\d+)+|\p{L}[\p{L}\p{M}\d]*/gu;

function piecesOf(text: string): Piece[] {
  const plain = text.normalize("NFKC").toLowerCase().replaceAll("−", "-");
  return [...plain.matchAll(PIECE)].flatMap(({ 0: word, groups }): Piece[] => {
    if (groups?.number === undefined) return /^degrees?$/.test(word) ? [] : [findUnit(word)?.symbol ?? word];
    const [, fraction = "", exponent = "0"] = /(?:\.(\d+))?(?:e(.+))?$/.exec(word)!;
    return [{ value: Number(word.replaceAll(",", "")), decimals: fraction.length - Number(exponent) }];
  });
}

/** Whole numbers must be equal. Others may differ in the digits that an answer leaves off. */
function isClose(a: number, b: number): boolean {
  if (Number.isSafeInteger(a) && Number.isSafeInteger(b)) return a === b;
  return Math.abs(a - b) <= 1e-9 * Math.abs(b);
}

function samePiece(gold: Piece, actual: Piece | undefined): boolean {
  if (typeof gold === "string" || typeof actual !== "object") return gold === actual;
  const isRounded = isClose(round(actual.value, gold.decimals), gold.value);
  const isNear = Math.abs(actual.value - gold.value) <= MAX_ROUNDING * Math.abs(actual.value);
  return isClose(actual.value, gold.value) || (isRounded && isNear);
}

/** Whether the gold's numbers and words come in the text, whole and in a row. */
export function matchesAnswer(gold: string | number, text: string): boolean {
  const [wanted, found] = [piecesOf(String(gold)), piecesOf(text)];
  if (wanted.length === 0) return text.includes(String(gold));
  return found.some((_, start) => wanted.every((piece, index) => samePiece(piece, found[start + index])));
}

function valueOf(expression: string): number {
  try {
    return evaluate(expression);
  } catch {
    return NaN;
  }
}

const sameUnit = (gold: string, actual: string): boolean =>
  findUnit(gold) !== undefined && findUnit(gold) === findUnit(actual);

/** Arguments of the local tools that can be spelt in many ways. */
const BY_MEANING = new Map<string, (gold: string, actual: string) => boolean>([
  ["calculator.expression", (gold, actual) => isClose(valueOf(actual), valueOf(gold))],
  ["unit_convert.from", sameUnit],
  ["unit_convert.to", sameUnit],
  ["local_search.query", (gold, actual) => gold.split(/\s+/).every((word) => matchesAnswer(word, actual))],
  ["now.timezone", (gold, actual) => gold.toLowerCase() === actual.toLowerCase()],
]);

function sameValue(gold: Json, actual: Json | undefined, path: string): boolean {
  if (Array.isArray(gold))
    return (
      Array.isArray(actual) &&
      gold.length === actual.length &&
      gold.every((item, index) => sameValue(item, actual[index], path))
    );
  if (isJsonObject(gold))
    return (
      isJsonObject(actual) && Object.keys(gold).every((key) => sameValue(gold[key]!, actual[key], `${path}.${key}`))
    );
  if (typeof gold === "string" && typeof actual === "string") {
    const squeeze = (text: string): string => text.trim().replace(/\s+/g, " ");
    return squeeze(gold) === squeeze(actual) || (BY_MEANING.get(path)?.(gold, actual) ?? false);
  }
  if (typeof gold !== "number" && typeof actual !== "number") return gold === (actual ?? null);
  const [[wanted, ...more], [found, ...rest]] = [piecesOf(String(gold)), piecesOf(String(actual))];
  return wanted !== undefined && more.length + rest.length === 0 && samePiece(wanted, found);
}

export function matchesTool(gold: GoldCall, call: MadeCall): boolean {
  const fold = (name: string): string => name.replaceAll("__", ".").toLowerCase();
  return fold(gold.tool) === fold(call.tool);
}

export function matchesArguments(gold: GoldCall, call: MadeCall): boolean {
  return matchesTool(gold, call) && sameValue(gold.args ?? {}, call.args, call.tool);
}

/** The most gold calls that can each be given a call of their own, in any order. */
export function countMatched(gold: GoldCall[], calls: MadeCall[], fits: typeof matchesTool): number {
  const holders = new Map<MadeCall, GoldCall>();
  // A call that another gold call has matched is free again if that one can match some other call.
  const place = (wanted: GoldCall, tried: Set<MadeCall>): boolean =>
    calls.some((call): boolean => {
      if (tried.has(call) || !fits(wanted, call)) return false;
      tried.add(call);
      const holder = holders.get(call);
      if (holder && !place(holder, tried)) return false;
      holders.set(call, wanted);
      return true;
    });
  return gold.filter((wanted) => place(wanted, new Set())).length;
}
