// A sprint is one activity for many quick calls and the slices between them. The claim in the store is what makes an
// effect happen once, so a sprint changes only the scheduling: the outcomes before a slice and the claims after it share
// that slice's commit. Whatever is out of the ordinary ends the sprint, and is left to the workflow.
import { randomUUID } from "node:crypto";
import { type CallEntry, untriedEntry } from "../../../core/host/store/calls.ts";
import { scriptOf } from "../../../core/phases.ts";
import { CALLS_IN_A_SPRINT, type Position, type SprintEnd, type SprintRequest } from "../../../core/protocol.ts";
import type { Session } from "../../../core/session.ts";
import { plural } from "../../../core/text.ts";
import { type Attempt, plainAttempt, receiptOf } from "../calls/call-tool.ts";
import type { Services } from "../step/services.ts";
import { isAtStep, loadSession, type Neighbours, type Step } from "../step/step.ts";
import { positionOf } from "../turn/position.ts";
import { type EndedCall, Heat } from "./heat.ts";
import { runScript } from "./run-script.ts";

/** A pause, and the result of a call that has its own activity, wait for the sprint to end. */
const SPRINT_MS = 500;
/** With one more heat's receipts, its result still fits in a payload of Temporal's. */
const RECEIPT_BYTES = 256 * 1024;

/** The calls of a heat, and the attempts at them that have been claimed. */
interface TakenOn {
  ids: string[];
  attempts: Attempt[];
}

const NOTHING: TakenOn = { ids: [], attempts: [] };

export async function sprint(services: Services, request: SprintRequest): Promise<SprintEnd> {
  const session = await loadSession(services, request.sessionId);
  return session.step === request.after ? new Sprint(services, session).run(request) : positionOf(session);
}

class Sprint implements Neighbours {
  session: Session;
  readonly #services: Services;
  readonly #key = `sprint's slice ${randomUUID()}`;
  readonly #endsAt = performance.now() + SPRINT_MS;
  readonly #made: NonNullable<SprintEnd["made"]> = [];
  #receiptBytes = 0;
  #heat: Heat;
  /** Set by each commit that takes calls on. Without one, the sprint ends. */
  #next = NOTHING;
  /** Calls of its own that need an activity. */
  #left: string[] = [];

  constructor(services: Services, session: Session) {
    this.#services = services;
    this.session = session;
    this.#heat = new Heat(services, session.id);
  }

  async run(request: SprintRequest): Promise<SprintEnd> {
    const finished = [...request.finished, ...(await this.#claimFirst(request.ids))];
    let position = positionOf(this.session);
    let due: string[] = [];
    do {
      const ended = await this.#runHeat();
      const forSlice = [...finished.splice(0), ...ended];
      due = await this.#endedOutside(forSlice);
      try {
        // The script is to hear of outcomes in the order in which they came, so one that it lacks ends the sprint.
        if (forSlice.length > 0 && due.length === 0) position = await this.#slice(forSlice);
      } finally {
        await this.#heat.finish();
      }
    } while (this.#next.ids.length > 0);
    const made = position.step === this.session.step ? this.#made : undefined;
    const preview = position.preview || `${plural(this.#made.length, "quick call")} succeeded.`;
    return { ...position, preview, left: this.#left, due, made };
  }

  ended(id: string): CallEntry | undefined {
    return this.#heat.ended.get(id);
  }

  async commit(step: Step, write: () => Promise<boolean>): Promise<boolean> {
    const { changes, checkpoint } = step;
    const next = this.#left.length === 0 && this.#canTakeOn(step) ? changes.released.map(untriedEntry) : [];
    const session = { ...this.session, step: step.number, checkpoint };
    const attempts = await this.#attemptsAt(next, session);
    changes.claims.push(...attempts.flatMap(({ claim }) => claim.statements));
    const isCommitted = await this.#heat.record((outcomes): Promise<boolean> => {
      changes.first.unshift(...outcomes.flatMap(({ statements }) => statements));
      changes.events.unshift(...outcomes.flatMap(({ events }) => events));
      return write();
    });
    if (isCommitted) [this.session, this.#next] = [session, { ids: next.map(({ id }) => id), attempts }];
    return isCommitted;
  }

  /** An earlier step has released these calls, and they may have been tried since. Returns those that have ended. */
  async #claimFirst(ids: string[]): Promise<string[]> {
    const { calls } = this.#services.store;
    const open = (await calls.openIn(this.session.id)).filter(({ id }) => ids.includes(id));
    const attempts = await this.#attemptsAt(open, this.session);
    const isClaimed =
      attempts.length > 0 && (await calls.apply(this.session.id, ...attempts.map(({ claim }) => claim)));
    this.#next = { ids: open.map(({ id }) => id), attempts: isClaimed ? attempts : [] };
    return ids.filter((id) => !this.#next.ids.includes(id));
  }

  /** Returns the calls that succeeded in time. */
  async #runHeat(): Promise<string[]> {
    const { ids, attempts } = this.#next;
    this.#next = NOTHING;
    this.#heat = new Heat(this.#services, this.session.id);
    await this.#heat.run(attempts);
    const { ended } = this.#heat;
    this.#left = ids.filter((id) => !ended.has(id));
    for (const call of ended.values()) this.#note(call);
    return [...ended.keys()];
  }

  async #endedOutside(known: string[]): Promise<string[]> {
    const open = scriptOf(this.session.checkpoint.turn)?.open ?? [];
    if (open.every(({ id }) => known.includes(id))) return [];
    return (await this.#services.store.calls.endedIn(this.session.id)).filter((id) => !known.includes(id));
  }

  async #attemptsAt(entries: CallEntry[], session: Session): Promise<Attempt[]> {
    if (entries.length === 0) return [];
    const scope = { services: this.#services, session, toolbox: await this.#services.toolboxes.of(session) };
    // Whatever goes wrong here, the call's own activity meets it too.
    const attempts = await Promise.all(entries.map((entry) => plainAttempt(scope, entry).catch(() => undefined)));
    return attempts.filter((attempt) => attempt !== undefined);
  }

  /** Whether all that the step leaves to do is quick calls. */
  #canTakeOn({ changes: { released }, checkpoint, turn }: Step): boolean {
    const [before, run] = [scriptOf(this.session.checkpoint.turn), scriptOf(turn)];
    if (!run || run.id !== before?.id || checkpoint.state !== "running" || checkpoint.webhook) return false;
    // A person's answer can bring new rules, which only a new reading of the session shows.
    if (run.parked || performance.now() > this.#endsAt || this.#receiptBytes > RECEIPT_BYTES) return false;
    const quick = new Set(run.open.filter((call) => call.quick).map(({ id }) => id));
    return released.every(({ id }) => quick.has(id)) && this.#made.length + released.length <= CALLS_IN_A_SPRINT;
  }

  #slice(finished: string[]): Promise<Position> {
    const services = this.#services;
    const { id: sessionId, step: after } = this.session;
    const slice = (signal: AbortSignal): Promise<Position> =>
      runScript(services, { sessionId, after, finished }, signal, this);
    return services.runningWork.start(this.#key, slice, () => isAtStep(services, { sessionId, after }));
  }

  #note(call: EndedCall): void {
    const receipt = { ...receiptOf(call, call.finished.outcome), summary: call.summary, step: this.session.step };
    this.#made.push(receipt);
    this.#receiptBytes += Buffer.byteLength(JSON.stringify(receipt));
  }
}
