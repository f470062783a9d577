import { type EventBody, type TimedEvent, timed } from "../../../core/events.ts";
import type { Step } from "../step/step.ts";

const FLUSH_MS = 30;

/** Writes events to the log while a step is still open, in batches. The store refuses them once any worker has committed the step. */
export class LiveEvents {
  readonly #step: Step;
  #waiting: TimedEvent[] = [];
  #timer: NodeJS.Timeout | undefined;
  #written: Promise<unknown> = Promise.resolve();

  constructor(step: Step) {
    this.#step = step;
  }

  emit(event: EventBody): void {
    const last = this.#waiting.at(-1);
    if (event.type === "delta" && last?.type === "delta" && last.channel === event.channel) last.text += event.text;
    else this.#waiting.push(timed(event));
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_MS);
  }

  /** These events are only for show, so losing some to a fault of the store must not cost a reply. */
  async flush(): Promise<void> {
    const { services, session } = this.#step;
    const events = this.#waiting;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#waiting = [];
    if (events.length > 0) {
      this.#written = this.#written
        .then(() => services.store.events.append(session.id, events, session.step))
        .catch((error: unknown) =>
          services.log.warn({ err: error, sessionId: session.id }, "Streamed events were lost"),
        );
    }
    await this.#written;
  }
}
