import { findUnit } from "../../core/units.ts";

// English is rewritten into the calculator's notation, so the calculator is the only parser of arithmetic.

/** One step of a prompt, such as `(1/2) * length of a marathon` in `mi`. The word `that` means the last result. */
export interface Clause {
  text: string;
  /** It opened with a question or a command. */
  isAsked: boolean;
  /** The symbol of the unit that the result is wanted in. */
  unit?: string;
  decimals?: string;
}

type Rewrite = [pattern: RegExp, replacement: string];

const SMALL = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety`.split(/\s+/);
const SCALES: Record<string, number> = { hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9 };
const TENS = SMALL.slice(20).join("|");
const BELOW_100 = `(?:(?:${TENS})(?:[- ](?:${SMALL.slice(1, 10).join("|")}))?|${SMALL.join("|")})\\b`;
const SCALED = ` (?:${Object.keys(SCALES).join("|")})\\b(?:(?: and)? ${BELOW_100})?`;
const NUMBER_IN_WORDS = new RegExp(`\\b(?:${BELOW_100}(?:${SCALED})*|(?:a|\\d[\\d.]*)(?:${SCALED})+)`, "g");
const DENOMINATORS = "half third quarter fifth sixth seventh eighth ninth tenth".split(" ");
const FRACTION_IN_WORDS = new RegExp(`\\b(?:(\\d+)[- ])?(${DENOMINATORS.join("|")})s?\\b`, "g");

const SPELLING: Rewrite[] = [
  [/[’‘′]/g, "'"],
  [/[“”″]/g, '"'],
  [/[−–]/g, "-"],
  [/(?<![\d.,])(\d{1,3})(?:,(\d{3}))(?:,(\d{3}))?(?:,(\d{3}))?(?!,?\d)/g, "$1$2$3$4"],
  [/(?<=[a-z])'s\b|\$|\b(?:hi|hello|please|thanks|the|can you|could you)\b/g, " "],
  [/[^\S\n]+/g, " "],
];

const BETWEEN_CLAUSES =
  /[?;\n]|(?<![\d)])!|[.,](?= +[a-z]| *$)|\bthen\b|\band\b(?= (?:then|what|how|convert|add|subtract|multiply|divide|double)\b)/;
const OPENING =
  /^(?:(?:what|how much|how many|how|calculate|compute|work out|find|look up|tell me|convert|express|take|start with)(?: is| are)?(?:[ :]+|$))+/;

const CLAUSE_FORMS: Rewrite[] = [
  [/^(?:and|first|now)(?: |$)|\s*=$|^(?:if )?i [a-z]+ (?=\d)/g, ""],
  [/^how many ([a-z ]+?) (?:(?:are |is )?(?:there )?in|is|are) (.+)/, "convert $2 to $1"],
  [/^(.+) is how many (.+)/, "convert $1 to $2"],
];

const NOTATION: Rewrite[] = [
  [/\b(?:it|this|(?:that )?result|answer)\b/g, "that"],
  [/^add (.+) (?:to|and) (.+)/, "($1) + ($2)"],
  [/^subtract (.+) from (.+)/, "($2) - ($1)"],
  [/^multiply (?:(.+) )?by (.+)/, "($1) * ($2)"],
  [/^divide (?:(.+) )?by (.+)/, "($1) / ($2)"],
  [/^(\(\)|$)/, "that"],
  [/^add (.+)/, "that + $1"],
  [/^subtract (.+)/, "that - ($1)"],
  [/^(?=plus|minus [\d.]+$|times|divided|squared|[+*/^])/, "that "],
  [/(?<![\d./^] ?)(\d+)\/(\d+)(?= [a-z])|(?<=divided by )(\d+)\/(\d+)/g, "($1$3/$2$4)"],
  [/\b(?:a|an) (?=\()|(?<=\)) (?:of )?an?(?= [a-z]+$)/g, ""],
  [/^an? (?=[a-z]+$)/, "1 "],
  [/([\d.]+) ?(?:'|feet|foot|ft) ?([\d.]+) ?(?:"|inches|inch|in\b)?/g, "($1 ft + $2 in)"],
  [/ ?\bper ?cent\b/g, "%"],
  [/\bplus\b/g, "+"],
  [/\b(?:minus|negative)\b/g, "-"],
  [/\b(?:times|multiplied by)\b|(?<=\d) ?x ?(?=\d)|×/g, " * "],
  [/\b(?:divided by|over)\b|÷/g, "/"],
  [/\bto power of\b|\*\*/g, "^"],
  [/\bsquared\b/g, "^2"],
  [/\bsquare root of\b/g, "sqrt"],
  [/\b(?:double|twice)\b/g, "2 of"],
  [/\bhalve\b/g, "(1/2) of"],
  [/([\d.]+)% off\b/g, "(1 - $1%) of"],
  // As people mean it, "80 plus 15%" adds 15% of 80.
  [/^([^%]+?) ([+-]) \(?([\d.]+)%\)?$/, "($1) * (1 $2 $3 / 100)"],
];

/** Symbols would bind these otherwise than the words do: "100 / 10% of 50", "2 * 80 + 15% + 1". */
const MISLEADING = /(?:[/^]|sqrt|cbrt) *(?:\([^()]*\)|[\d.]+%?) of\b|[+-] *\(?[\d.]+%(?! of|\) of)/;

function rewrite(text: string, rewrites: Rewrite[]): string {
  return rewrites.reduce((sofar, [pattern, replacement]) => sofar.replace(pattern, replacement), text);
}

function inDigits(words: string): string {
  let [total, group] = [0, 0];
  for (const word of words.split(/[- ]/)) {
    const [small, scale] = [SMALL.indexOf(word), SCALES[word]];
    if (scale === 100) group *= scale;
    else if (scale) [total, group] = [total + group * scale, 0];
    else if (small >= 0) group += small <= 20 ? small : (small - 18) * 10;
    else if (word !== "and") group = word === "a" ? 1 : Number(word);
  }
  return String(total + group);
}

export function readClauses(prompt: string): Clause[] {
  return rewrite(prompt.toLowerCase(), SPELLING)
    .replace(NUMBER_IN_WORDS, inDigits)
    .replace(FRACTION_IN_WORDS, (_, count = "1", name: string) => `(${count}/${DENOMINATORS.indexOf(name) + 2})`)
    .split(BETWEEN_CLAUSES)
    .map((sentence) => rewrite(sentence.trim(), CLAUSE_FORMS))
    .filter(Boolean)
    .map((sentence): Clause => {
      const [, value = "", decimals] = /^(.*?)(?: ?(?:rounded )?\bto (\d+) decimal(?: place)?s?)?$/s.exec(sentence)!;
      const [, converted = "", target = ""] = /^(.* |)(?:in|to|into) (.+)$/.exec(value) ?? [];
      const unit = findUnit(target)?.symbol;
      const text = (unit ? converted : value).replace(OPENING, "").trim();
      return { text, isAsked: OPENING.test(sentence), unit, decimals };
    });
}

/** The clause's text with its arithmetic in symbols. Undefined if the symbols would mean something else. */
export function inSymbols({ text }: Clause): string | undefined {
  const [, kind, list] = /^(sum|average) of (.+ and .+)/.exec(text) ?? [];
  const items = list?.split(/, | and /) ?? [];
  const written = rewrite(
    list ? `(${items.join(" + ")})${kind === "sum" ? "" : ` / ${items.length}`}` : text,
    NOTATION,
  );
  return MISLEADING.test(written) ? undefined : written.replace(/(?<=[%)]|\b\d+) of\b/g, " *");
}
