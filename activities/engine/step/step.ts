import { ApplicationFailure } from "@temporalio/common";
import { scriptOf } from "../../../core/phases.ts";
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

/** One step of a session: a draft that commits whole, and at most once. */
export class Step extends StepDraft {
  readonly services: Services;
  #hasReportedCallsEnded = false;

  constructor(services: Services, session: Session) {
    super(services.store, session);
    this.services = services;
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
    for (const { id } of open) if (await this.store.calls.isOpen(id)) return;
    this.#hasReportedCallsEnded = true;
    await this.runHooks((hooks) => hooks.afterCalls?.(this));
  }

  /** The session after this step, or undefined if another worker committed it first. */
  async commit(signal?: AbortSignal): Promise<Session | undefined> {
    const { store, log, reached } = this.services;
    await this.reportIfCallsEnded();
    await this.runHooks((hooks) => hooks.beforeCommit?.(this));
    reached?.("before-commit");
    const write = (): Promise<boolean> => store.sessions.commit(this.session, this.changes);
    if (!(await (signal ? retryWrite(write, log, signal) : write()))) return undefined;
    reached?.("after-commit");
    const session = { ...this.session, step: this.number, checkpoint: this.checkpoint };
    this.services.committed(session);
    return session;
  }
}
