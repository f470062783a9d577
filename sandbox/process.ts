import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import { builtFile } from "../core/host/paths.ts";
import type { Language } from "../core/settings/scripts.ts";
import { Channel } from "./channel.ts";
import { type Machine, type Program, type Reaction, SandboxDied, Starved } from "./engine.ts";
import { pack } from "./packed.ts";
import { tailOf } from "../core/text.ts";

export type Order =
  | { kind: "warm"; language: Language }
  /** Its delivery follows it in the same message. A machine's first exchange brings its program. */
  | { kind: "deliver"; machine: number; isReplay: boolean; program?: Program; alone?: boolean }
  | { kind: "measure"; machine: number }
  | { kind: "dispose"; machine: number };

export type Reply = { machine: number } & ({ answer: Reaction | number } | { fault: string; isStarved: boolean });

interface Asker {
  resolve(answer: never): void;
  reject(error: Error): void;
}

/** No secrets, and one zone and locale, so that dates and sorting replay alike on every machine. */
const ENVIRONMENT = { TZ: "UTC", LC_ALL: "en_US.UTF-8" };
const OUT_OF_MEMORY = /out.of.memory|\bOOM\b|invalid (table |array )?(size|length)|allocation.*failed|bad_alloc/i;
const KEPT_STDERR = 16_000;

/** A child process that hosts machines, as its parent sees it. */
export class SandboxProcess {
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  readonly #channel: Channel;
  readonly #waiting = new Map<number, Asker>();
  #machines = 0;
  #stopped = false;
  #stderr = "";
  #death: SandboxDied | undefined;

  constructor() {
    this.#child = spawn(process.execPath, ["--no-node-snapshot", builtFile("sandbox/child.js")], {
      env: ENVIRONMENT,
      stdio: ["ignore", "ignore", "pipe", "pipe"],
    });
    this.#child.stderr
      ?.setEncoding("utf8")
      .on("data", (text) => (this.#stderr = tailOf(this.#stderr + text, KEPT_STDERR)));
    // A failed start or write is followed by `close`.
    const noteFault = (error: Error): void => void (this.#stderr += `\n${error}`);
    this.#child.on("error", noteFault);
    this.#channel = new Channel((this.#child.stdio[3] as Duplex).on("error", noteFault), ([json = ""]) => {
      const reply = JSON.parse(json) as Reply;
      const exchange = this.#take(reply.machine);
      if ("answer" in reply) exchange?.resolve(reply.answer as never);
      else
        exchange?.reject(
          reply.isStarved ? new Starved() : new SandboxDied(`The sandbox failed: ${reply.fault}`, false),
        );
    });
    this.ended = new Promise((resolve) => {
      this.#child.once("close", (code, signal) => resolve(this.#mourn(signal ?? `exit code ${code}`)));
    });
  }

  get alive(): boolean {
    return !this.#stopped && this.#channel.isOpen;
  }

  warm(language: Language): void {
    this.#send({ kind: "warm", language });
  }

  host(program: Program, alone?: boolean): Required<Machine> {
    const machine = this.#machines++;
    let unsent: Program | undefined = program;
    let disposed: SandboxDied | undefined;
    const ask = <Answer>(order: Order, delivery?: string[]): Promise<Answer> =>
      new Promise((resolve, reject) => {
        if (disposed ?? this.#death) throw disposed ?? this.#death;
        if (this.#waiting.has(machine)) throw new Error("A machine takes one delivery at a time.");
        this.#send(order, delivery);
        this.#waiting.set(machine, { resolve, reject });
        unsent = undefined;
      });
    return {
      react: (delivery) =>
        ask(
          { kind: "deliver", machine, isReplay: delivery.clock !== undefined, program: unsent, alone },
          pack(delivery),
        ),
      measureMb: () => ask({ kind: "measure", machine }),
      dispose: () => {
        disposed = new SandboxDied("The script's machine was disposed of.", false);
        this.#take(machine)?.reject(disposed);
        this.#send({ kind: "dispose", machine });
      },
    };
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.#child.kill("SIGKILL");
    return this.ended;
  }

  #send(order: Order, delivery: string[] = []): void {
    this.#channel.send([JSON.stringify(order), ...delivery]);
  }

  #take(machine: number): Asker | undefined {
    const exchange = this.#waiting.get(machine);
    this.#waiting.delete(machine);
    return exchange;
  }

  #mourn(cause: string): void {
    const outOfMemory = OUT_OF_MEMORY.test(this.#stderr);
    const detail = /^\w*Error\b.*/m.exec(this.#stderr)?.[0];
    const message = outOfMemory ? "ran out of memory" : `ended (${cause}${detail ? `, ${detail}` : ""})`;
    this.#death = new SandboxDied(`The sandbox process ${message}.`, outOfMemory);
    for (const exchange of this.#waiting.values()) exchange.reject(this.#death);
    this.#waiting.clear();
  }
}
