import { ApplicationFailure } from "@temporalio/common";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { StepRef } from "../../../core/protocol.ts";
import type { Session } from "../../../core/session.ts";
import { retryWrite } from "../retries.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { StepDraft } from "./draft.ts";
import type { StepHooks } from "./hooks.ts";
import type { Services } from "./services.ts";

export async function loadSession({ store }: Pick<Services, "store">, sessionId: string): Promise<Session> {
  const session = await store.sessions.get(sessionId);
  if (session) return session;
  throw ApplicationFailure.nonRetryable(
    `The store has no session ${sessionId}. It may have been deleted.`,
    "NoSession",
  );
}

export async function isAtStep({ store }: Services, { sessionId, after }: StepRef): Promise<boolean> {
  return (await store.sessions.get(sessionId))?.step === after;
}

/** The calls on both sides of a step, when their outcomes and claims share its commit. */
export interface Neighbours {
  /** As it stands before the step. */
  session: Session;
  /** A call whose outcome is known here, though the store may not have it yet. */
  ended(id: string): CallEntry | undefined;
  /** Adds their changes to the finished draft, and then calls `write`. False if the step did not commit. */
  commit(step: Step, write: () => Promise<boolean>): Promise<boolean>;
}

/** One step of a session: a draft that commits whole, and at most once. */
export class Step extends StepDraft {
  readonly services: Services;
  /** After a sandbox process has died, the step's script and its copies each get their own, where no other can harm them. */
  runsAlone = false;
  readonly #neighbours: Neighbours | undefined;
  #hasReportedCallsEnded = false;

  constructor(services: Services, session: Session, neighbours?: Neighbours) {
    super(services.store, session);
    this.services = services;
    this.#neighbours = neighbours;
  }

  async call(id: string): Promise<CallEntry | undefined> {
    return this.#neighbours?.ended(id) ?? this.store.calls.get(id);
  }

  toolbox(): Promise<Toolbox> {
    return this.services.toolboxes.of({ ...this.session, checkpoint: this.checkpoint });
  }

  async runHooks(run: (hooks: StepHooks) => Promise<void> | undefined): Promise<void> {
    for (const hooks of this.services.hooks) await run(hooks);
  }

  /** Runs the hook `afterCalls` if this step began with released calls, and leaves none that can still act. */
  async reportIfCallsEnded(): Promise<void> {
    if (this.#hasReportedCallsEnded || !scriptOf(this.session.checkpoint.turn)?.open.length) return;
    const open = scriptOf(this.turn)?.open ?? [];
    // A running turn takes finished calls out of `open` in its next step, but a paused one keeps them there.
    if (open.length > 0 && (this.checkpoint.state === "running" || this.changes.released.length > 0)) return;
    for (const { id } of open) if (!this.#neighbours?.ended(id) && (await this.store.calls.isOpen(id))) return;
    this.#hasReportedCallsEnded = true;
    await this.runHooks((hooks) => hooks.afterCalls?.(this));
  }

  /** The session after this step, or undefined if another worker committed it first. */
  async commit(signal?: AbortSignal): Promise<Session | undefined> {
    const { store, log, reached } = this.services;
    await this.reportIfCallsEnded();
    await this.runHooks((hooks) => hooks.beforeCommit?.(this));
    reached?.("before-commit");
    const writeOnce = (): Promise<boolean> => store.sessions.commit(this.session, this.changes);
    // Claims do not wait out a fault of the store: by then, what cleared their calls may no longer be true.
    const write = (): Promise<boolean> =>
      signal && this.changes.claims.length === 0 ? retryWrite(writeOnce, log, signal) : writeOnce();
    if (!(await (this.#neighbours?.commit(this, write) ?? write()))) return undefined;
    reached?.("after-commit");
    const session = { ...this.session, step: this.number, checkpoint: this.checkpoint };
    this.services.committed(session);
    return session;
  }
}
