import { groupBy } from "../../../core/group-by.ts";
import { takeEmitted, type UntakenEvent } from "../../../core/host/store/emitted.ts";
import { rootOf } from "../../../core/session.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { resultEvent } from "../calls/describe.ts";
import type { Parked } from "../live/waiting.ts";
import type { Arrival, SliceDraft } from "./draft.ts";

const LISTED_NAMES = 10;

/** Hands one slice the outside events that its script waits for. Of those with one name, the oldest wait gets the oldest. */
export class Mailbox {
  readonly #draft: SliceDraft;
  /** Read once. An event that comes later brings a `wake`, and so another slice. */
  #untaken: { readAt: number; byName: Map<string, UntakenEvent[]> } | undefined;

  constructor(draft: SliceDraft) {
    this.#draft = draft;
  }

  /** A script that has ended takes no event, which would be lost with it. */
  get #waits(): Parked<"event">[] {
    const { end, waiting } = this.#draft.live;
    return end
      ? []
      : [...waiting.requests.values()].filter((call): call is Parked<"event"> => call.lane.kind === "event");
  }

  awaitedNames(): string[] | undefined {
    const names = [...new Set(this.#waits.map(({ lane }) => lane.name))];
    return names.length > 0 ? names.slice(0, LISTED_NAMES) : undefined;
  }

  /** The waits whose event has come, or whose time has run out. */
  async due(): Promise<Arrival[]> {
    const { step } = this.#draft;
    const waits = this.#waits;
    if (waits.length === 0) return [];
    this.#untaken ??= {
      readAt: Date.now(),
      byName: groupBy(await step.store.emitted.untaken(rootOf(step.session)), ({ name }) => name),
    };
    const { readAt, byName } = this.#untaken;
    const spokenFor = new Map<string, number>();
    return waits.flatMap((call): Arrival[] => {
      const { name, since, expiresAt = Infinity } = call.lane;
      const index = spokenFor.get(name) ?? 0;
      const event = byName.get(name)?.[index];
      // One that came too late stays for the next wait, even if no worker was there to notice the timeout.
      if (!event || event.sentAt > expiresAt)
        return expiresAt <= readAt
          ? [{ id: call.id, at: expiresAt, take: () => this.#settle(call, { ok: true, value: null }) }]
          : [];
      spokenFor.set(name, index + 1);
      return [
        { id: call.id, at: Math.max(since, event.sentAt), take: () => this.#take(call, event, byName.get(name)!) },
      ];
    });
  }

  async #take(call: Parked<"event">, event: UntakenEvent, queue: UntakenEvent[]): Promise<Settled | undefined> {
    const draft = this.#draft;
    const { step } = draft;
    if (draft.live.end || draft.isFull) return undefined;
    queue.splice(queue.indexOf(event), 1);
    const value = await step.store.emitted.read(rootOf(step.session), event.id);
    if (value === undefined) return undefined;
    step.changes.first.push(takeEmitted(rootOf(step.session), event.id));
    return this.#settle(call, { ok: true, value });
  }

  #settle(call: Parked<"event">, outcome: Outcome): Settled {
    const draft = this.#draft;
    const event = resultEvent(draft.label(call), outcome, call.lane.since);
    draft.step.emit(event);
    draft.bytes += event.bytes;
    return { id: call.id, outcome };
  }
}
