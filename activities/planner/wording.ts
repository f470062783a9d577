import type { Json } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { findUnit } from "../../core/units.ts";
import type { ClockReading } from "./tools/clock.ts";
import type { Fact } from "./tools/corpus.ts";
import { answerDate } from "./calendar.ts";
import type { Answer, Quantity } from "./plan.ts";
import { resolve } from "./results.ts";

// These two hold no digits, so that a scorecard cannot take them for an answer.
export const STANDS_IN: string =
  "The offline planner stands in for a model here. For a real one, set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add --provider ollama --model NAME.";

export const ABILITIES: string = `It can do these, and chain them:
- arithmetic: "What is fifteen percent of eighty, plus two squared?"
- length, mass and temperature: "Convert five miles to km, then halve it"
- a few bundled facts: "How tall is Mount Everest in feet?"
- dates and times: "What day is it tomorrow?"`;

export interface Worded {
  text: string;
  /** What "that" means in the next prompt. */
  quantity?: Quantity;
  /** The question found no answer. */
  isMiss?: boolean;
}

function formatQuantity({ value, unit }: Quantity): string {
  const wholeDigits = Math.floor(Math.log10(Math.abs(value) || 1)) + 1;
  const digits = Math.min(Math.max(10, wholeDigits + 4), 15);
  const shown = Number.isSafeInteger(value) ? value : Number(value.toPrecision(digits));
  const known = findUnit(unit);
  const isShort = shown === 1 || /^[a-zµ]?[mg]$/.test(unit);
  const label = known && (known.dimension === "temperature" || !isShort) ? known.name : unit;
  return `${shown}${label && label !== "%" ? " " : ""}${label}`;
}

export function wordAnswer(answer: Answer, results: Json[]): Worded {
  if (answer.kind === "quantity") {
    const quantity = { value: resolve(answer.value, results) as number, unit: resolve(answer.unit, results) as string };
    return { text: formatQuantity(quantity), quantity };
  }
  if (answer.kind === "fact") {
    const [best] = results[answer.step] as Fact[];
    if (!best) return { text: "The offline planner found nothing on that in its small corpus.", isMiss: true };
    return { text: best.text, quantity: best.value === null ? undefined : { value: best.value, unit: best.unit } };
  }
  const clock = answer.step === undefined ? undefined : (results[answer.step] as ClockReading);
  const value = answerDate(answer.question, clock);
  return typeof value === "string" ? { text: value } : { text: plural(value, "day"), quantity: { value, unit: "" } };
}
