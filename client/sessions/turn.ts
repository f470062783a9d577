import type { ToolSchema } from "../../core/define-tool.ts";
import { messageOf } from "../../core/errors.ts";
import type { SessionEvent } from "../../core/events.ts";
import { releaseEnvironment } from "../../core/host/environment/release.ts";
import { checkOptions, signalOption } from "../../core/options.ts";
import { Changes } from "../../core/host/store/changes.ts";
import type { Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";
import { findSession, resultOf, stateOf, type TurnResult } from "./lookup.ts";
import { parseOutput } from "./output.ts";
import { Watchdog } from "./watchdog.ts";

export type EventOf<Type extends SessionEvent["type"] | "*"> = Type extends "*"
  ? SessionEvent
  : Extract<SessionEvent, { type: Type }>;
type Listener = (event: never) => unknown;

/** Where a turn lies in its session's log. */
export interface TurnPlace {
  /** The input that it answers. */
  input: number;
  /** Its events come after this one. */
  after: number;
  /** A pause or an end at or before this event is an earlier one, and iterating goes past it. */
  stopsAfter: number;
}

/**
 * A turn to follow. Iterating gives its events until it ends, pauses or waits for a person; iterating again goes on
 * from there. Ceasing to follow a turn does not stop it.
 */
export class Turn<Result = TurnResult> implements AsyncIterable<SessionEvent> {
  readonly sessionId: string;
  /** The number, within its session, of the prompt or script that it answers. `attach` takes it. */
  readonly input: number;
  /** What was noticed about the request itself, such as an attachment that was left out. */
  readonly warnings: readonly string[];
  readonly #backend: Backend;
  readonly #session: Session;
  readonly #place: TurnPlace;
  readonly #signal: AbortSignal | undefined;
  readonly #output: ToolSchema | undefined;
  #listeners: { type: string; listener: Listener }[] = [];
  #iterated: number;
  #dispatched: number;
  #dispatching: Promise<void> = Promise.resolve();
  #final: { result: TurnResult; seq: number } | undefined;
  #cancelFailure: unknown;

  /** @internal */
  constructor(
    backend: Backend,
    session: Session,
    place: TurnPlace,
    options: { warnings?: string[]; signal?: AbortSignal; output?: ToolSchema } = {},
  ) {
    this.sessionId = session.id;
    this.input = place.input;
    this.warnings = options.warnings ?? [];
    this.#backend = backend;
    this.#session = session;
    this.#place = place;
    this.#signal = options.signal;
    this.#output = options.output;
    this.#iterated = this.#dispatched = place.after;
    if (this.#signal?.aborted) this.#cancel();
    else this.#signal?.addEventListener("abort", this.#cancel, { once: true });
  }

  /** Listeners are called in order, each awaited, while the turn is iterated or its result awaited. */
  on<Type extends SessionEvent["type"] | "*">(type: Type, listener: (event: EventOf<Type>) => unknown): this {
    this.#listeners = [...this.#listeners, { type, listener }];
    return this;
  }

  off<Type extends SessionEvent["type"] | "*">(type: Type, listener: (event: EventOf<Type>) => unknown): this {
    this.#listeners = this.#listeners.filter((entry) => entry.type !== type || entry.listener !== listener);
    return this;
  }

  [Symbol.asyncIterator](): AsyncGenerator<SessionEvent, void> {
    return this.events();
  }

  /** Like iterating the turn. Aborting `signal` stops the iteration, and the turn goes on. */
  async *events(options: { signal?: AbortSignal } = {}): AsyncGenerator<SessionEvent, void> {
    for await (const event of this.#follow(this.#iterated, options)) {
      this.#iterated = event.seq;
      yield event;
    }
  }

  /** Waits until the turn ends, pauses or waits for a person. Aborting `signal` gives the result so far. */
  async result(options: { signal?: AbortSignal } = {}): Promise<Result> {
    const events = this.#follow(this.#dispatched, options);
    for (;;) {
      const next = await events.next();
      if (next.done) return (await parseOutput(this.#output, next.value)) as Result;
    }
  }

  readonly #cancel = (): void => {
    this.#backend.signal(this.#session, "cancel").catch((error: unknown) => (this.#cancelFailure = error));
  };

  async *#follow(after: number, options: { signal?: AbortSignal }): AsyncGenerator<SessionEvent, TurnResult> {
    const { signal } = checkOptions({ signal: signalOption }, options);
    const { store } = this.#backend;
    const changes = new Changes(store, this.sessionId);
    const watchdog = new Watchdog(this.#backend);
    try {
      for (;;) {
        if (this.#final && after >= this.#final.seq) return this.#final.result;
        if (this.#cancelFailure) throw this.#cancelFailure;
        // Read before the events, so that every event that led to this state is given before the state is.
        const session = await findSession(store, this.sessionId);
        const state = await stateOf(store, session);
        for await (const event of store.events.read(this.sessionId, after)) {
          after = event.seq;
          watchdog.heard();
          const result = await this.#resultAt(event, session);
          await this.#dispatch(event);
          yield event;
          if (result) return result;
          if (signal?.aborted) break;
        }
        const isCancelling = state === "waiting" && this.#signal?.aborted;
        if (signal?.aborted || (state !== "running" && !isCancelling)) {
          const result = await resultOf(store, session);
          if (signal?.aborted || result.state !== "running") return result;
        }
        const text = await watchdog.check(session);
        // The warning is this follower's own, so it shares the `seq` of the last event in the log.
        if (text) yield await this.#notify({ type: "notice", level: "warning", text, seq: after, at: Date.now() });
        await changes.next(signal);
      }
    } finally {
      changes.close();
    }
  }

  async #resultAt(event: SessionEvent, session: Session): Promise<TurnResult | undefined> {
    if (event.type !== "session" || event.state === "running") return undefined;
    if (event.seq <= this.#place.stopsAfter || event.through < this.#place.input) return undefined;
    const { state, text, value, error, reason, usage, seq, reused, account } = event;
    const result = {
      sessionId: this.sessionId,
      state,
      text,
      value,
      error,
      reason,
      pauseCause: null,
      usage,
      pending: [],
      ...(reused !== undefined && { reused }),
      ...(account && { account }),
    };
    if (state === "paused") {
      // A pause that has been lifted since is not worth stopping at.
      const now = await findSession(this.#backend.store, session.id);
      const holds = now.checkpoint.turn.runId === event.runId && (await stateOf(this.#backend.store, now)) === "paused";
      return holds ? resultOf(this.#backend.store, now) : undefined;
    }
    this.#final = { result, seq };
    // The worker does this too, but one on another machine cannot reach this home.
    await releaseEnvironment(this.#backend.store, this.#backend.home, session.id).catch(() => {});
    this.#signal?.removeEventListener("abort", this.#cancel);
    return result;
  }

  /** Each event reaches the listeners once, however many readers there are. */
  async #dispatch(event: SessionEvent): Promise<void> {
    if (event.seq <= this.#dispatched) return this.#dispatching;
    this.#dispatched = event.seq;
    await this.#notify(event);
  }

  async #notify(event: SessionEvent): Promise<SessionEvent> {
    this.#dispatching = this.#dispatching.then(async (): Promise<void> => {
      for (const { type, listener } of this.#listeners) {
        try {
          if (type === "*" || type === event.type) await listener(event as never);
        } catch (error) {
          process.emitWarning(`A listener for "${type}" threw: ${messageOf(error)}`, "PerdureWarning");
        }
      }
    });
    await this.#dispatching;
    return event;
  }
}
