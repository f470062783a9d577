import { createHash } from "node:crypto";
import { Monty, MontyComplete, MontyNameLookup, MontyRuntimeError, MontySnapshot } from "@pydantic/monty";
import { describeError, type ErrorInfo } from "../../core/errors.ts";
import { isJsonObject } from "../../core/json.ts";
import { clip } from "../../core/text.ts";
import { toolName } from "../../core/tools.ts";
import { ScriptClock } from "../clock.ts";
import { type Delivery, INTRINSICS, type Program, type Reaction, type ScriptError } from "../engine.ts";
import { type CompiledPython, INPUTS, sourceLine } from "./compiled.ts";
import { withHint } from "./hints.ts";
import { jsonText, statResult, toJson } from "./values.ts";
import { budgetMs, cpuLimit, memoryLimit } from "../limits.ts";
import { LatestLines, MAX_LOG_LINE } from "../logs.ts";

type Progress = MontySnapshot | MontyNameLookup | MontyComplete;
type Answer = Parameters<MontySnapshot["resume"]>[0];

/**
 * Monty's time limit counts from its start, waits included, and only reloading a snapshot starts it again. That costs
 * as much as the heap is large, so it is done only when the count is this old, and the limit is longer by twice as much.
 */
function slackMs(program: Program): number {
  return Math.min(2000, program.cpuMs / 5);
}

/** Frees a waiting run's heap now, by making it fail. The garbage collector cannot see its size, and would not hurry. */
function discard(snapshot: MontySnapshot): void {
  try {
    snapshot.resume({ returnValue: null });
  } catch (error) {
    if (!(error instanceof MontyRuntimeError)) throw error;
  }
}

/** One run of a script on Monty. It blocks its thread while the script computes. */
export class Interpreter {
  readonly #program: Program;
  readonly #compiled: CompiledPython;
  readonly #callable: Set<string>;
  /** The name of each call that has no outcome yet. */
  readonly #pending = new Map<number, string>();
  /** Monty's exceptions hold only text, so a call's failure is found again by it. */
  readonly #failures = new Map<string, ErrorInfo>();
  #calls = 0;
  #waiting: MontySnapshot | undefined;
  #countingSince = 0;
  #reaction: Reaction = { asked: [], withdrawn: [], logs: [], clock: [] };
  readonly #clock = new ScriptClock();
  #printed = "";
  readonly #logs = new LatestLines();
  readonly #hasTimeLimit: boolean;
  #ended = false;

  constructor(program: Program, hasTimeLimit: boolean) {
    this.#hasTimeLimit = hasTimeLimit;
    this.#program = program;
    this.#clock.inherit(program.clock);
    this.#compiled = program.compiled as CompiledPython;
    this.#callable = new Set([...INTRINSICS, ...program.functions.map((path) => toolName({ path }))]);
  }

  react(delivery: Delivery): Reaction {
    const { settled } = delivery;
    const reaction: Reaction = (this.#reaction = { asked: [], withdrawn: [], logs: [], clock: [] });
    if (this.#ended) return reaction;
    this.#clock.set(delivery);
    try {
      const progress = this.#advance(this.#waiting ? this.#resume(this.#waiting, settled) : this.#start(delivery));
      if (progress instanceof MontyComplete) reaction.end = { ok: true, value: toJson(progress.output) };
      else this.#waiting = progress;
    } catch (error) {
      reaction.end = { ok: false, error: this.#explain(error) };
    }
    this.#ended = reaction.end !== undefined;
    if (this.#ended && this.#printed) this.#endLine();
    return { ...reaction, logs: this.#logs.take() };
  }

  /** A saved run is packed more tightly than a live one. */
  measureMb(): number {
    return (4 * (this.#waiting?.dump().length ?? 0)) / 2 ** 20;
  }

  #start(delivery: Delivery): Progress {
    const { input, seed, memoryMb } = this.#program;
    const limitMs = budgetMs(this.#program, delivery.clock !== undefined) + 2 * slackMs(this.#program);
    const maxDurationSecs = this.#hasTimeLimit ? limitMs / 1000 : undefined;
    const monty = new Monty(this.#compiled.code, { inputs: INPUTS });
    this.#countingSince = performance.now();
    return monty.start({
      inputs: { __input: jsonText(input), __seed: createHash("sha256").update(seed).digest().readBigUInt64BE() },
      limits: { maxDurationSecs, maxMemory: memoryMb * 2 ** 20 },
      printCallback: this.#print,
    });
  }

  #resume(snapshot: MontySnapshot, settled: Delivery["settled"]): Progress {
    const outcomes = new Map<number, string>();
    for (const { id, outcome } of settled) {
      const name = this.#pending.get(id);
      if (name === undefined) continue;
      this.#pending.delete(id);
      outcomes.set(id, jsonText(outcome.ok ? outcome : this.#failure(name, outcome.error)));
    }
    if (this.#hasTimeLimit && performance.now() - this.#countingSince > slackMs(this.#program)) {
      const saved = snapshot.dump();
      discard(snapshot);
      snapshot = MontySnapshot.load(saved, { printCallback: this.#print });
      this.#countingSince = performance.now();
    }
    return snapshot.resume({ returnValue: outcomes });
  }

  #failure(name: string, cause: ErrorInfo): { ok: false; error: ErrorInfo; text: string } {
    const message = (cause.message.startsWith(`${name}:`) ? cause.message : `${name}: ${cause.message}`).toWellFormed();
    const error = { ...cause, message };
    const marks = [/^(Tool)?Error$/.test(cause.name) ? undefined : cause.name, cause.code].filter(
      (mark) => mark !== undefined && !message.includes(String(mark)),
    );
    const text = marks.length > 0 ? `${message} (${marks.join(", ")})` : message;
    this.#failures.set(text, error);
    return { ok: false, error, text };
  }

  /** Answers the script until it ends or waits for outcomes. */
  #advance(start: Progress): MontySnapshot | MontyComplete {
    for (let progress = start; ;) {
      if (progress instanceof MontyComplete) return progress;
      if (progress instanceof MontyNameLookup) progress = progress.resume();
      else if (progress.functionName !== "__host") {
        const message = `name '${progress.functionName}' is not defined`;
        progress = progress.resume({ exception: { type: "NameError", message } });
      } else {
        const answer = this.#answer(progress.args);
        if (!answer) return progress;
        progress = progress.resume(answer);
      }
    }
  }

  #answer([request, first, second, third]: unknown[]): Answer | undefined {
    switch (request) {
      case "receive":
        return undefined;
      case "ask":
        return this.#ask(String(first), second, third === true);
      case "clock":
        return { returnValue: this.#readClock() };
      case "bytes":
        return { returnValue: Buffer.from(String(first), "base64") };
      case "stat":
        return { returnValue: statResult(first as Map<string, unknown>) };
      case "unawaited": {
        const message = `${first}(…) was never awaited, so it did not run. Write: await ${first}(…)`;
        return { exception: { type: "RuntimeError", message } };
      }
      default:
        return { exception: { type: "ValueError", message: "The host has no such request." } };
    }
  }

  #ask(name: string, value: unknown, isFresh: boolean): Answer {
    const args = toJson(value);
    if (!this.#callable.has(name) || !isJsonObject(args)) {
      return { exception: { type: "OSError", message: `This needs ${name}, which is not available in this session.` } };
    }
    const id = this.#calls++;
    this.#pending.set(id, name);
    this.#reaction.asked.push({ id, name, args, ...(isFresh && { fresh: true }) });
    return { returnValue: id };
  }

  #readClock(): number {
    const now = this.#clock.read() ?? Date.now();
    const last = this.#reaction.clock.at(-1);
    if (last?.[0] === now) last[1]++;
    else this.#reaction.clock.push([now, 1]);
    return now;
  }

  /** `print` sends its values, separators and end one by one. */
  readonly #print = (_stream: string, text: string): void => {
    if (text === "\n") return this.#endLine();
    this.#printed += text;
    if (this.#printed.length > MAX_LOG_LINE) this.#endLine();
  };

  #endLine(): void {
    this.#logs.add(clip(this.#printed, MAX_LOG_LINE));
    this.#printed = "";
  }

  #explain(error: unknown): ScriptError {
    if (!(error instanceof MontyRuntimeError)) return describeError(error);
    const { typeName, message } = error.exception;
    const lines = error.traceback().map((frame) => sourceLine(this.#compiled, frame.line));
    const line = lines.findLast((found) => found !== undefined);
    const where = line === undefined ? {} : { line };
    if (typeName === "TimeoutError" && message.startsWith("time limit"))
      return { ...cpuLimit(this.#program), ...where };
    if (typeName === "MemoryError") return { ...memoryLimit(this.#program), ...where };
    return { ...(this.#failures.get(message) ?? { name: typeName, message: withHint(message) }), ...where };
  }
}
