// The worker that is handed an activity need not be the one that took the last step, nor its store as it was then.
import { Context } from "@temporalio/activity";
import { homeOf } from "../../core/host/paths.ts";
import { missingFiles } from "../../core/host/takeover/local-files.ts";
import { scriptOf } from "../../core/phases.ts";
import type { Position, StepRef } from "../../core/protocol.ts";
import type { Session } from "../../core/session.ts";
import { NeedsAnotherWorker } from "../engine/needs-another-worker.ts";
import type { Services } from "../engine/step/services.ts";
import { positionOf } from "../engine/turn/position.ts";
import { isPatient, orHandBack } from "./hand-back.ts";
import type { RestoreWatch, Standing } from "./restore-watch.ts";

type Work = () => Promise<Position>;

/** Lets an activity do its work only if the session is not to be held, and this worker has its files. */
export class Guard {
  readonly #services: Services;
  readonly #restores: RestoreWatch;

  constructor(services: Services, restores: RestoreWatch) {
    this.#services = services;
    this.#restores = restores;
  }

  /** For a model call or a slice. `finished` are the calls whose activities the workflow has seen end. */
  step(ref: StepRef & { finished?: string[] }, work: Work): Promise<Position> {
    return orHandBack(this.#services.store, async (): Promise<Position> => {
      const standing = await this.#restores.standing(ref.sessionId, ref);
      const { session, stamp } = standing;
      if (standing.hold) return this.#hold(standing);
      // The same number may have meant another step in another epoch.
      if ((ref.stamp?.epoch ?? 0) !== stamp.epoch) return { ...positionOf(session), stamp };
      await this.#requireFiles(session);
      const position = { ...(await work()), stamp };
      if (await this.#restores.checkFinished(ref.finished ?? [], position)) return position;
      const now = await this.#restores.standing(ref.sessionId);
      return now.hold ? this.#hold(now) : position;
    });
  }

  /** Gives nothing if the call may not run now. The session's next step then holds it. */
  call<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    return orHandBack(this.#services.store, async (): Promise<Result | undefined> => {
      const { session, hold } = await this.#restores.standing(Context.current().info.workflowExecution!.workflowId);
      if (hold || session.checkpoint.turn.pause?.cause === "restored") return undefined;
      await this.#requireFiles(session);
      return work();
    });
  }

  /** For reading the inbox, and for a pause. Any worker does these, so that a session that waits can still be stopped. */
  async control(sessionId: string, seen: StepRef | undefined, work: Work): Promise<Position> {
    const standing = await this.#restores.standing(sessionId, seen);
    return standing.hold ? this.#hold(standing) : { ...(await work()), stamp: standing.stamp };
  }

  /** The worker that has the files can stop running calls, so it is tried for. But a cancel does not wait for it. */
  cancel(ref: StepRef, work: Work): Promise<Position> {
    return orHandBack(this.#services.store, async (): Promise<Position> => {
      const standing = await this.#restores.standing(ref.sessionId, ref);
      const { session, stamp } = standing;
      // Otherwise a call that has acted since could be reported as one that never started.
      if (standing.hold) await this.#hold(standing);
      if (scriptOf(session.checkpoint.turn)?.open.length && isPatient()) await this.#requireFiles(session);
      return { ...(await work()), stamp };
    });
  }

  async #hold({ session, stamp, hold }: Standing): Promise<Position> {
    return { ...(await this.#services.runningWork.runOrJoin(`hold ${session.id}`, hold!)), stamp };
  }

  async #requireFiles(session: Session): Promise<void> {
    const { store, env } = this.#services;
    const missing = await missingFiles({ store, home: homeOf(env), session });
    if (missing) throw NeedsAnotherWorker.forFiles(missing);
  }
}
