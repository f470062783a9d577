import { findUnit, type Unit } from "../../core/units.ts";
import { markDates } from "./calendar.ts";

interface Token {
  text: string;
  /** Set for a number, in digits or in words. */
  value?: number;
}

const SMALL = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen`.split(/\s+/);
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const WORDS = new Map([
  ...SMALL.map((word, index): [string, number] => [word, index]),
  ...TENS.map((word, index): [string, number] => [word, 20 + index * 10]),
]);
const SCALES = new Map(
  Object.entries({ dozen: 12, hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9, trillion: 1e12 }),
);

const REWRITES: [RegExp, string][] = [
  [/[’‘′]/g, "'"],
  [/[“”″]/g, '"'],
  [/^\s*"(.*)"\s*$/s, "$1"],
  [/[−–]/g, "-"],
  [/[×·]/g, "*"],
  [/[÷⁄]/g, "/"],
  [/\*\*/g, "^"],
  [/->|=>|→/g, " to "],
  [/π/g, " pi "],
  [/\|([^|]+)\|/g, " abs($1) "],
  [/\b([\d.]+) (degrees? )?((?:celsius|fahrenheit|c|f) )?below zero/g, "-$1 $2$3"],
  // Remarks on how to answer.
  [
    /\b(?:use|using|with|call) (?:the |your |a )?(?:calculator|unit[_ ]convert(?:er)?|local[_ ]search|now tool|tools?|script)(?: tool)?(?: to\b)?/g,
    " ",
  ],
  [
    /\b(?:just |only )?(?:give|reply|answer|respond)(?: me| with)?(?: just| only)? (?:the|a) number(?: only)?(?=[.!]|$)|\bshow your work(?:ing)?\b|\bstep by step\b/g,
    " ",
  ],
  [/\b(what|how|that|it)'s\b|\b(what)s\b/g, "$1$2 is"],
  [/(?<=[a-z])'s\b/g, ""],
  [/\bper ?cent\b|\bpct\b/g, "%"],
  [/[$€£`]|\b(dollars?|euros?|bucks|please|kindly|exactly|roughly|approximately|for me|thanks|thank you)\b/g, " "],
  [/(?<=[a-z]{2})-(?=[a-z]{2})|(?<=\d)-(?=[a-z]{2,}\b(?!\())(?!pi\b)/g, " "],
  [/\b(ft|lbs?|oz|yds?|mi|deg)\.(?= (?:to|in|into|[cf\d]))/g, "$1"],
  [/(?<![\d.,])\d{1,3}(,\d{3})+(?!,?\d)/g, "\0$&"],
  [/\n/g, " ; "],
];

const TOKEN =
  /@[\d-]+|\0[\d,]+\d(?:\.\d+)?|\d+(?:st(?= (?:power|root))|nd|rd|th)\b|(?:\d+(?:\.\d+)?|(?<![a-z])\.\d+)(?:e[+-]?\d+)?|x(?=\d)|[\p{L}_]+\d*|\S/gu;

export function tokenize(prompt: string): Token[] {
  const spaced = prompt
    .replace(/[²³]/g, (power) => (power === "²" ? "^2" : "^3"))
    .replace(/[¼-¾⅐-⅞]/g, " $&")
    .replaceAll("º", "°")
    .replaceAll("\0", " ");
  const text = REWRITES.reduce(
    (sofar, [pattern, replacement]) => sofar.replace(pattern, replacement),
    markDates(spaced.normalize("NFKC").toLowerCase()),
  );
  const words = (text.replace(/(?<=\d)(ft|lb|st)(?=\d)/g, " $1 ").match(TOKEN) ?? []).map((word) =>
    word.startsWith("\0") ? word.replace(/[\0,]/g, "") : word,
  );
  const tokens: Token[] = [];
  for (let at = 0; at < words.length;) {
    const { value, end } = readNumber(words, at) ?? { end: at + 1 };
    tokens.push({ text: value === undefined ? words[at]! : String(value), value });
    at = end;
  }
  return tokens;
}

/** "2.5 million", "a hundred and five", "three point one four". */
function readNumber(words: string[], start: number): { value: number; end: number } | undefined {
  let at = start;
  let total = 0;
  let group: number | undefined;
  /** The next number word must be below this, so that "five six" stays two numbers. */
  let room = 100;
  if (/^[\d.]/.test(words[at]!) && Number.isFinite(Number(words[at]))) [group, room] = [Number(words[at++]), 0];
  else if (words[at] === "a" && SCALES.has(words[at + 1] ?? "")) at++;

  for (; at < words.length; at++) {
    const [small, scale, next] = [WORDS.get(words[at]!), SCALES.get(words[at]!), WORDS.get(words[at + 1] ?? "")];
    if (small !== undefined && small < room) [group, room] = [(group ?? 0) + small, small >= 20 ? 10 : 0];
    else if (scale && scale < 1000) [group, room] = [(group ?? 1) * scale, scale === 100 ? 100 : 0];
    else if (scale) [total, group, room] = [total + (group ?? 1) * scale, 0, 100];
    else if (group === undefined) return undefined;
    else if (words[at] === "point" && next !== undefined && next < 10) {
      let digits = "";
      while ((WORDS.get(words[at + 1] ?? "") ?? 10) < 10) digits += WORDS.get(words[++at]!);
      [group, room] = [Number(`${group}.${digits}`), 0];
    } else if (words[at] !== "and" || room !== 100 || next === undefined) break;
  }
  return group === undefined ? undefined : { value: total + group, end: at };
}

/** The prompt does not fit the grammar. A message, if there is one, is for the user. */
export class NotUnderstood extends Error {
  override name = "NotUnderstood";
}

export class Cursor {
  at = 0;
  readonly tokens: Token[];

  constructor(tokens: Token[]) {
    this.tokens = tokens;
  }

  get done(): boolean {
    return this.at >= this.tokens.length;
  }

  peek(ahead = 0): Token {
    return this.tokens[this.at + ahead] ?? { text: "" };
  }

  /** The longest of the phrases, divided by `|`, that comes next. */
  sees(phrases: string, ahead = 0): string | undefined {
    return phrases
      .split("|")
      .filter((phrase) => phrase.split(" ").every((word, index) => this.peek(ahead + index).text === word))
      .sort((a, b) => b.length - a.length)[0];
  }

  take(phrases: string): string | undefined {
    const phrase = this.sees(phrases);
    if (phrase) this.at += phrase.split(" ").length;
    return phrase;
  }

  expect(phrases: string): string {
    return this.take(phrases) ?? this.fail();
  }

  number(): number | undefined {
    const { value } = this.peek();
    if (value !== undefined) this.at++;
    return value;
  }

  unit(): Unit | undefined {
    for (const length of [2, 1]) {
      const words = this.tokens.slice(this.at, this.at + length);
      const unit = words.at(-1)?.text === "." ? undefined : findUnit(words.map(({ text }) => text).join(" "));
      if (!unit) continue;
      this.at += words.length;
      return unit;
    }
    return undefined;
  }

  /** Runs `read`, and goes back if it gives nothing or does not understand. */
  attempt<Value>(read: () => Value | undefined): Value | undefined {
    const start = this.at;
    try {
      const value = read();
      if (value !== undefined) return value;
    } catch (error) {
      if (!(error instanceof NotUnderstood)) throw error;
    }
    this.at = start;
    return undefined;
  }

  fail(): never {
    throw new NotUnderstood();
  }
}
