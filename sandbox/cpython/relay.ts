import type { Json } from "../../core/json.ts";
import { failure, type Outcome, toolName } from "../../core/tools.ts";
import type { Delivery, Machine, Program, Reaction } from "../engine.ts";
import { MAX_LOG_LINE } from "../logs.ts";
import { type Cursor, EXCHANGE, type ExchangeArguments, type Exchanged, REST, startOf } from "./protocol.ts";

const BATCH_CHARACTERS = 8_000_000;
/** While the process computes. Its output shows, and a pause takes hold, when an exchange ends. */
const PATIENCE_MS = { first: 1000, longest: 20_000 };
/** While calls are under way, whose results must not be held up. */
const GLANCE_MS = 50;
/** While the process waits, it is looked at for other threads' calls and for its death, ever more seldom. */
const REST_MS = { withThreads: 100, alone: 5000, longest: 600_000 };

/**
 * Stands for a CPython script's process in its journal. It asks for the calls that the process asks for, so they take every
 * call's path. It touches nothing itself, so a replay rebuilds it, and the process only ever gets results that have committed.
 */
export class Relay implements Machine {
  readonly #program: Program;
  readonly #functions: Set<string>;
  /** The process's number for each unsettled call, by its id here. */
  readonly #open = new Map<number, number>();
  readonly #unsent: ExchangeArguments["results"] = [];
  #reaction: Reaction = { asked: [], withdrawn: [], logs: [], clock: [] };
  #nextId = 1;
  #processId: string | undefined;
  #cursor: Cursor = { calls: 0, output: 0 };
  #exchange: number | undefined;
  #rest: { id: number; ms: number } | undefined;
  /** How many exchanges in a row have carried no call and no result. */
  #quiet = 0;
  #hasThreads = false;
  #unfinishedLine = "";
  #hasEnded = false;

  constructor(program: Program) {
    this.#program = program;
    this.#functions = new Set(program.functions.map((path) => toolName({ path })));
  }

  async react({ settled }: Delivery): Promise<Reaction> {
    const reaction = (this.#reaction = { asked: [], withdrawn: [], logs: [], clock: [] } as Reaction);
    if (settled.length === 0) return { ...reaction, asked: [startOf(this.#program)] };
    const hasRested = settled.some(({ id }) => id === this.#rest?.id);
    for (const { id, outcome } of settled) if (!this.#hasEnded) this.#take(id, outcome);
    if (!this.#hasEnded && this.#exchange === undefined) this.#goOn(hasRested);
    return reaction;
  }

  dispose(): void {}

  #take(id: number, outcome: Outcome): void {
    const number = this.#open.get(id);
    if (number !== undefined) {
      this.#open.delete(id);
      this.#unsent.push({ number, outcome });
    } else if (id === this.#rest?.id) this.#rest = undefined;
    else if (!outcome.ok) this.#end(outcome);
    else if (id === this.#exchange) this.#hear(outcome.value as unknown as Exchanged);
    else this.#processId = (outcome.value as { process_id: string }).process_id;
  }

  #hear({ calls, output, next, end }: Exchanged): void {
    const text = this.#unfinishedLine + output;
    const lineEnd = text.lastIndexOf("\n");
    if (lineEnd >= 0) this.#reaction.logs.push(text.slice(0, lineEnd));
    this.#unfinishedLine = text.slice(lineEnd + 1);
    if (this.#unfinishedLine.length > MAX_LOG_LINE) this.#finishLine();
    if (end) return this.#end(end);

    for (const [index, { name, args, hasThreads }] of calls.entries()) {
      const number = this.#cursor.calls + index;
      // The process can write any name, also one of the relay's own.
      if (this.#functions.has(name) && name !== "continue_with") this.#open.set(this.#ask(name, args), number);
      else this.#unsent.push({ number, outcome: failure("ToolError", `${name}: there is no such function.`) });
      this.#hasThreads = hasThreads;
    }
    this.#quiet = calls.length > 0 ? 0 : this.#quiet + 1;
    this.#cursor = next;
    this.#exchange = undefined;
  }

  #goOn(hasRested: boolean): void {
    if (hasRested || this.#open.size === 0) return this.#startExchange();
    // A rest of no length ends once the slice has handed over all that has arrived, so that those results go together.
    if (this.#unsent.length > 0) return this.#restFor(0);
    const first = this.#hasThreads ? REST_MS.withThreads : REST_MS.alone;
    this.#restFor(Math.round(Math.min(first * 1.5 ** this.#quiet, REST_MS.longest)));
  }

  #restFor(ms: number): void {
    if (this.#rest?.ms === ms) return;
    this.#stopResting();
    this.#rest = { id: this.#ask(REST, { ms }), ms };
  }

  #stopResting(): void {
    if (this.#rest) this.#reaction.withdrawn.push(this.#rest.id);
    this.#rest = undefined;
  }

  #startExchange(): void {
    this.#stopResting();
    const results: ExchangeArguments["results"] = [];
    for (let size = 0; this.#unsent.length > 0 && size < BATCH_CHARACTERS;) {
      results.push(this.#unsent.shift()!);
      size += JSON.stringify(results.at(-1)).length;
    }
    if (results.length > 0) this.#quiet = 0;
    const isOwed = this.#open.size + this.#unsent.length > 0;
    const patienceMs = isOwed ? GLANCE_MS : Math.min(PATIENCE_MS.first * (1 + this.#quiet), PATIENCE_MS.longest);
    const args: ExchangeArguments = { processId: this.#processId!, results, from: this.#cursor, patienceMs };
    this.#exchange = this.#ask(EXCHANGE, args as unknown as Json);
  }

  #ask(name: string, args: Json): number {
    this.#reaction.asked.push({ id: this.#nextId, name, args });
    return this.#nextId++;
  }

  #finishLine(): void {
    if (this.#unfinishedLine) this.#reaction.logs.push(this.#unfinishedLine);
    this.#unfinishedLine = "";
  }

  #end(end: NonNullable<Reaction["end"]>): void {
    this.#finishLine();
    this.#reaction.end = end;
    this.#hasEnded = true;
  }
}
