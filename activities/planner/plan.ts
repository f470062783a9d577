import { evaluate, UnreadableExpression } from "../../core/arithmetic.ts";
import { findUnit } from "../../core/units.ts";
import { type DateQuestion, readDateQuestion } from "./dates.ts";
import { type Clause, inSymbols, readClauses } from "./english.ts";
import type { Reference, Step } from "./steps.ts";

/** A number with its unit, which is "" if it has none. Either may be known only once a step has run. */
interface Quantity {
  value: number | Reference;
  unit: string | Reference;
}

export type Answer =
  | ({ kind: "quantity"; isOnlyStated: boolean } & Quantity)
  | { kind: "fact"; step: number }
  | { kind: "date"; step: number; question: DateQuestion };

/** The prompt does not fit. A message, if there is one, is for the user. */
export class NotUnderstood extends Error {}

const MAX_WORDS_AND_SIGNS = 400;
const FUNCTIONS = "sqrt|cbrt|abs|floor|ceil|exp|ln|log2|log10|log|sin|cos|tan|mod|pi";
const NUMBER = String.raw`(?:^-(?=[\d.]+ ?[a-z°]))?\d*\.?\d+(?:e[+-]?\d+)?|\(\d+/\d+\)`;
const WORDS = String.raw`(?:(?!\b(?:${FUNCTIONS})\b)(?:[\p{L}°"']\d*| ))*`;
/** A number and the words after it, or a sign, or a name. */
const PIECE = new RegExp(String.raw` *(?:(${NUMBER})(${WORDS})|([-+*/^%!()]|(?:${FUNCTIONS})\b)|(${WORDS}))`, "guy");

function decline(reason = ""): never {
  throw new NotUnderstood(reason);
}

/** `earlier` is the conversation's last answer, which "that" means at the start of a prompt. */
export function plan(prompt: string, earlier: Quantity | undefined): { steps: Step[]; answers: Answer[] } {
  const steps: Step[] = [];
  const answers: Answer[] = [];
  const call = (step: Step): number => steps.push(step) - 1;
  const search = (query: string): number => call({ tool: "local_search", args: { query } });

  function figureOf(step: number): Quantity {
    steps[step]!.noFigure = `The bundled corpus has no figure for "${steps[step]!.args.query as string}".`;
    return { value: { step, field: "value" }, unit: { step, field: "unit" } };
  }

  /** An answer that a later clause goes on from is not given itself. */
  function takePrevious(): Quantity {
    const last = answers.pop();
    if (last?.kind === "date") decline("It cannot calculate with a date.");
    return last?.kind === "fact" ? figureOf(last.step) : (last ?? earlier ?? decline("There is no earlier result."));
  }

  function convert({ value, unit: from }: Quantity, to: Quantity["unit"]): Quantity {
    if (!from) decline("It cannot tell which unit to convert from.");
    if (from === to) return { value, unit: to };
    return { value: { step: call({ tool: "unit_convert", args: { value, from, to } }) }, unit: to };
  }

  function readPieces(clause: Clause): (string | Quantity)[] {
    const text = inSymbols(clause) ?? decline();
    const matches = [...text.matchAll(PIECE)].filter(([whole]) => whole.trim());
    if (matches.map(([whole]) => whole).join("") !== text) decline();
    return matches.map(([, number, unit, sign, name]): string | Quantity => {
      if (sign) return sign;
      if (number && !unit!.trim()) return number;
      if (number) return { value: valueOf(number), unit: findUnit(unit!)?.symbol ?? decline() };
      return name!.trim() === "that" ? takePrevious() : figureOf(search(name!.trim()));
    });
  }

  function calculate(pieces: (string | Quantity)[]): Quantity {
    const [only] = pieces;
    if (pieces.length === 1 && typeof only === "object") return only;
    const { unit = "" } = pieces.find((piece): piece is Quantity => typeof piece === "object" && !!piece.unit) ?? {};
    const resultUnit = keepsUnit(pieces) ? unit : "";
    const expression = pieces.flatMap((piece, index): (string | Reference)[] => {
      const space = index === 0 || pieces[index - 1] === "(" || piece === ")" || piece === "%" ? "" : " ";
      if (typeof piece === "string") return [space + piece];
      const isTemperature = [unit, piece.unit].some((name) => findUnit(String(name))?.dimension === "temperature");
      if (piece.unit && piece.unit !== unit && isTemperature) decline("It cannot mix scales of temperature.");
      const { value } = piece.unit ? convert(piece, unit) : piece;
      if (typeof value === "number") return [space + (value < 0 ? `(${value})` : value)];
      return [`${space}(`, value, ")"];
    });
    return { value: { step: call({ tool: "calculator", args: { expression } }) }, unit: resultUnit };
  }

  function answer(clause: Clause): Answer {
    const question = clause.unit ? undefined : readDateQuestion(clause.text);
    if (question) return { kind: "date", question, step: call({ tool: "now", args: question.args }) };
    const before = steps.length;
    let result = calculate(readPieces(clause));
    if (typeof result.value === "object" && result.value.field && result.value.step === before && !clause.unit) {
      // Bare words are looked up only when they are asked for, or "fix the build" would be.
      delete steps[before]!.noFigure;
      return clause.isAsked ? { kind: "fact", step: before } : decline();
    }
    if (clause.unit) result = convert(result, clause.unit);
    if (clause.decimals) result = calculate(["round", "(", result, ",", clause.decimals, ")"]);
    return { ...result, kind: "quantity", isOnlyStated: steps.length === before && !clause.isAsked };
  }

  if ((prompt.match(/\w{1,20}|\S/g) ?? []).length > MAX_WORDS_AND_SIGNS) decline();
  for (const clause of readClauses(prompt)) answers.push(answer(clause));
  // A quantity that was stated and never used shows that part of the prompt was missed.
  if (answers.length === 0 || answers.some((one) => one.kind === "quantity" && one.isOnlyStated)) decline();
  return { steps, answers };
}

/** NaN where the calculator would report a fault in the values, such as a division by zero. */
function valueOf(expression: string): number {
  try {
    return evaluate(expression);
  } catch (error) {
    return error instanceof UnreadableExpression ? decline() : NaN;
  }
}

/** When every measure is doubled, a length doubles too and a ratio stays. Anything else is an area or a rate. */
function keepsUnit(pieces: (string | Quantity)[]): boolean {
  const at = (scale: number): number => {
    const standIn = ({ unit }: Quantity, index: number): number => (unit ? scale * Math.log(index + 2) : 7);
    return valueOf(pieces.map((piece, index) => (typeof piece === "string" ? piece : standIn(piece, index))).join(" "));
  };
  const growth = Math.round((1000 * at(2e40)) / at(1e40)) / 1000;
  if (growth === 1 || pieces.every((piece) => typeof piece === "string" || !piece.unit)) return false;
  return growth === 2 || decline("It knows lengths, masses and temperatures, but no areas or rates.");
}
