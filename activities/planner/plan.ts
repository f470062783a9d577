import { findUnit } from "../../core/units.ts";
import type { DateQuestion } from "./calendar.ts";
import type { Clause } from "./clauses.ts";
import type { Expression, Operator } from "./expression.ts";
import { NotUnderstood } from "./tokens.ts";

/** An earlier step's result, or a field of it. `value` and `unit` are those of a search's best fact. */
export interface Reference {
  step: number;
  field?: "value" | "unit" | "year";
}

/** A list is text, joined from its parts. */
export type Argument = string | number | Reference | (string | Reference)[];

export interface Step {
  tool: "calculator" | "unit_convert" | "local_search" | "now";
  args: Record<string, Argument>;
  /** For a search whose figure is needed: the error if it finds none. */
  noFigure?: string;
  /** For a conversion whose units are known only when it runs: it is left out if they are the same. */
  mayBeNeedless?: boolean;
}

export interface Quantity {
  value: number;
  unit: string;
}

export type Answer =
  | { kind: "quantity"; value: number | Reference; unit: string | Reference }
  | { kind: "fact"; step: number }
  | { kind: "date"; question: DateQuestion; step?: number };

export interface Plan {
  steps: Step[];
  answers: Answer[];
}

/** A value on its way: arithmetic gathers in `parts` until a conversion or the end of a clause needs a number. */
interface Term {
  parts: (string | Reference)[];
  /** How tightly its outermost operator binds. */
  binding: number;
  /** Set when it needs no calculator. */
  known?: number | Reference;
  unit: string | Reference;
}

const BINDING: Record<Operator, number> = { "+": 1, "-": 1, "*": 2, "/": 2, "%": 2, "^": 4 };
const SIGNED = 3;
const ATOM = 5;
const KEEP_UNITS = new Set(["abs", "round", "floor", "ceil", "min", "max"]);

function known(value: number | Reference, unit: Term["unit"] = ""): Term {
  // A result may turn out to be negative.
  const binding = typeof value === "number" && value >= 0 ? ATOM : SIGNED;
  return { parts: [typeof value === "number" ? String(value) : value], binding, known: value, unit };
}

function within(term: Term, binding: number): Term["parts"] {
  return term.binding < binding ? ["(", ...term.parts, ")"] : term.parts;
}

function refuse(reason: string): never {
  throw new NotUnderstood(reason);
}

/** `earlier` is the conversation's last answer, which "that" means at the start of a prompt. */
export function planClauses(clauses: Clause[], earlier: Quantity | undefined): Plan {
  const planner = new Planner(earlier);
  for (const clause of clauses) planner.add(clause);
  return planner.finish();
}

class Planner {
  readonly #steps: Step[] = [];
  readonly #answers: Answer[] = [];
  readonly #unused = new Set<Answer>();
  #previous: (() => Term) | undefined;
  #usedPrevious = false;

  constructor(earlier: Quantity | undefined) {
    this.#previous = earlier && (() => known(earlier.value, earlier.unit));
  }

  add(clause: Clause): void {
    if (clause.kind === "date") {
      const { question, timezone, needsClock } = clause;
      const step = needsClock ? this.#call({ tool: "now", args: timezone ? { timezone } : {} }) : undefined;
      this.#answers.push({ kind: "date", question, step });
      this.#previous = () => refuse("It cannot calculate with a date.");
      return;
    }
    const { expression } = clause;
    if (expression.kind === "lookup") {
      const step = this.#search(expression.query);
      this.#answers.push({ kind: "fact", step });
      this.#previous = () => this.#figure(step);
      return;
    }
    const before = this.#steps.length;
    this.#usedPrevious = false;
    const term = this.#term(expression);
    const result = known(this.#settle(term), clause.isPercentage ? "%" : term.unit);
    if (this.#usedPrevious && !clause.keepsPrevious) this.#unused.delete(this.#answers.pop()!);
    const answer: Answer = { kind: "quantity", value: result.known!, unit: result.unit };
    this.#answers.push(answer);
    if (clause.isGiven || (this.#steps.length === before && !this.#usedPrevious)) this.#unused.add(answer);
    this.#previous = () => result;
  }

  /** A quantity that was stated and never used shows that part of the prompt was missed. */
  finish(): Plan {
    if (this.#unused.size > 0) throw new NotUnderstood();
    return { steps: this.#steps, answers: this.#answers };
  }

  #call(step: Step): number {
    return this.#steps.push(step) - 1;
  }

  #search(query: string): number {
    return this.#call({ tool: "local_search", args: { query } });
  }

  #figure(step: number): Term {
    const search = this.#steps[step]!;
    search.noFigure = `The bundled corpus has no figure for "${search.args.query as string}".`;
    return known({ step, field: "value" }, { step, field: "unit" });
  }

  #settle(term: Term): number | Reference {
    return term.known ?? { step: this.#call({ tool: "calculator", args: { expression: term.parts } }) };
  }

  #convert(term: Term, to: Term["unit"], mayBeNeedless?: boolean): Term {
    if (!term.unit) refuse("It cannot tell which unit to convert from.");
    const args = { value: this.#settle(term), from: term.unit, to };
    return known({ step: this.#call({ tool: "unit_convert", args, mayBeNeedless }) }, to);
  }

  /** Brings a term to the unit of another, so that the two can be added or compared. */
  #align(term: Term, unit: Term["unit"]): Term {
    if (!term.unit || !unit || term.unit === unit) return term;
    if (typeof unit === "string" && typeof term.unit === "string" && findUnit(unit)?.dimension === "temperature")
      refuse("It cannot tell a temperature from a difference of temperatures on another scale.");
    return this.#convert(term, unit, typeof unit !== "string" || typeof term.unit !== "string");
  }

  #term(expression: Expression): Term {
    switch (expression.kind) {
      case "number":
        if (typeof expression.value === "number") return known(expression.value);
        return { parts: [expression.value], binding: ATOM, unit: "" };
      case "previous":
        this.#usedPrevious = true;
        return this.#previous?.() ?? refuse("There is no earlier result to go on from.");
      case "year":
        return known({ step: this.#call({ tool: "now", args: {} }), field: "year" });
      case "lookup":
        return this.#figure(this.#search(expression.query));
      case "measure":
        return { ...this.#term(expression.of), unit: expression.unit.symbol };
      case "convert": {
        const [term, to] = [this.#term(expression.of), expression.unit.symbol];
        return term.unit === to && expression.of.kind !== "measure" ? term : this.#convert(term, to);
      }
      case "percent": {
        const of = this.#term(expression.of);
        return { parts: [...within(of, BINDING["/"]), " / 100"], binding: BINDING["/"], unit: "" };
      }
      case "negative": {
        const of = this.#term(expression.of);
        if (typeof of.known === "number") return known(-of.known, of.unit);
        return { parts: ["-", ...within(of, BINDING["^"])], binding: SIGNED, unit: of.unit };
      }
      case "factorial":
        return { parts: [...within(this.#term(expression.of), ATOM), "!"], binding: BINDING["^"], unit: "" };
      case "function":
        return this.#function(
          expression.name,
          expression.of.map((of) => this.#term(of)),
        );
      case "binary":
        return this.#binary(expression.operator, this.#term(expression.left), this.#term(expression.right));
    }
  }

  #function(name: string, terms: Term[]): Term {
    const { unit } = terms[0]!;
    const list = terms.flatMap((term, index) => [index > 0 ? ", " : "", ...this.#align(term, unit).parts]);
    return { parts: [name, "(", ...list, ")"], binding: ATOM, unit: KEEP_UNITS.has(name) ? unit : "" };
  }

  #binary(operator: Operator, left: Term, given: Term): Term {
    const isStated = ({ unit }: Term): boolean => typeof unit === "string" && findUnit(unit) !== undefined;
    const changesDimension = {
      "*": isStated(left) && isStated(given),
      "/": !left.unit && isStated(given),
      "^": isStated(given),
    }[operator as string];
    if (changesDimension) refuse("It knows lengths, masses and temperatures, but no areas or rates.");
    const right = operator === "*" || operator === "^" ? given : this.#align(given, left.unit);
    const isBare = operator === "^" || (operator === "/" && left.unit && right.unit);
    const binding = BINDING[operator];
    const parts = [
      ...within(left, operator === "^" ? ATOM : binding),
      ` ${operator} `,
      ...within(right, operator === "%" ? ATOM : operator === "^" ? SIGNED : binding + 1),
    ];
    const unit = operator === "*" && isStated(right) ? right.unit : left.unit || right.unit;
    return { parts, binding, unit: isBare ? "" : unit };
  }
}
