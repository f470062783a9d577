import { Context } from "@temporalio/activity";
import { releaseEnvironment } from "../core/host/environment/release.ts";
import { homeOf } from "../core/host/paths.ts";
import type { Hash } from "../core/json.ts";
import type { Position, SprintEnd, SprintRequest, StepRef } from "../core/protocol.ts";
import { withholdCalls, type WithholdRequest } from "./engine/calls/await-turn.ts";
import { type CallReport, callTool } from "./engine/calls/call-tool.ts";
import { runHostCommand } from "./commands/index.ts";
import { createScheduledSession, finishScheduledRun, type ScheduledSession } from "./jobs/firing.ts";
import { runScript, type SliceRequest } from "./engine/script/run-script.ts";
import { sprint } from "./engine/script/sprint.ts";
import type { Services } from "./engine/step/services.ts";
import { cancelTurn, pauseTurn, type StopRequest } from "./engine/control/close.ts";
import { callModel } from "./engine/turn/model.ts";
import { type OpenRequest, openSession } from "./engine/control/open.ts";
import { isAtStep, loadSession } from "./engine/step/step.ts";
import { type SignalledEvents, storeEvents } from "./outside-events.ts";
import { callWebhook, type Delivery } from "./reports/webhook.ts";
import { Guard } from "./takeover/guard.ts";
import { isPatient, orHandBack, timesHandedBack } from "./takeover/hand-back.ts";
import type { RestoreWatch } from "./takeover/restore-watch.ts";

export interface Activities {
  openSession(request: OpenRequest): Promise<Position>;
  callModel(step: StepRef): Promise<Position>;
  runScript(request: SliceRequest): Promise<Position>;
  /** Gives nothing if the session is held. */
  callTool(call: { id: string }): Promise<CallReport | undefined>;
  callToolAndContinue(call: { id: string } & StepRef): Promise<Position>;
  sprint(request: SprintRequest): Promise<SprintEnd>;
  /** Takes and returns the address of a posted record, so that neither is bound by the size of a payload. */
  runHostCommand(request: Hash): Promise<Hash>;
  createScheduledSession(request: ScheduledSession): Promise<boolean>;
  storeEvents(request: SignalledEvents): Promise<string[]>;
  /** Returns the session of a repair that is to start. */
  finishScheduledRun(request: ScheduledSession): Promise<string | undefined>;
  callWebhook(delivery: Delivery): Promise<void>;
  endSession(sessionId: string): Promise<void>;
  cancelTurn(request: StopRequest): Promise<Position>;
  withholdCalls(request: WithholdRequest): Promise<boolean>;
  pauseTurn(request: StopRequest & { modelRuns: boolean }): Promise<Position>;
}

export function createActivities(services: Services, restores: RestoreWatch, heartbeatTimeoutMs: number): Activities {
  const { runningWork, store } = services;
  const guard = new Guard(services, restores);
  const runStep = <Result>(
    kind: string,
    ref: StepRef,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> =>
    runningWork.runOrJoin(`${kind} ${ref.sessionId} ${ref.after}`, work, () => isAtStep(services, ref));
  const runSlice = (request: SliceRequest): Promise<Position> =>
    runStep("script", request, (signal) => runScript(services, request, signal));
  const runCall = (id: string): Promise<CallReport> =>
    runningWork.runOrJoin(
      id,
      (signal) => callTool(services, id, signal),
      () => store.calls.isOpen(id),
    );

  return {
    async openSession(request) {
      const { workflowExecution, activityId } = Context.current().info;
      const key = `open ${workflowExecution?.runId} ${activityId}`;
      const open = (): Promise<Position> => runningWork.runOrJoin(key, () => openSession(services, request));
      return { ...(await guard.control(request.sessionId, request.seen, open)), heartbeatTimeoutMs };
    },
    callModel(step) {
      const attempt = Context.current().info.attempt - timesHandedBack();
      return guard.step(step, () => runStep("model", step, (signal) => callModel(services, step, attempt, signal)));
    },
    runScript: (request) => guard.step(request, () => runSlice(request)),
    callTool: ({ id }) => guard.call(() => runCall(id)),
    callToolAndContinue: ({ id, ...step }) =>
      guard.step(step, async (): Promise<Position> => {
        const { preview, ...receipt } = await runCall(id);
        const position = await runSlice({ ...step, finished: [id] });
        return { ...position, receipt, ...(position.next.kind === "script" && { preview }) };
      }),
    sprint: (request) =>
      guard.step(request, async (): Promise<SprintEnd> => {
        const { attempt, workflowExecution, activityId } = Context.current().info;
        const key = `sprint ${workflowExecution?.runId} ${activityId}`;
        const end = await runningWork.runOrJoin(key, () => sprint(services, request));
        // An earlier attempt may be at work on another worker, or have been.
        return attempt - timesHandedBack() > 1 ? { ...end, made: undefined } : end;
      }),
    runHostCommand: (request) =>
      orHandBack(store, () =>
        runningWork.runOrJoin(request, (signal) => runHostCommand(services, request, signal, isPatient())),
      ),
    createScheduledSession: (request) => createScheduledSession(services, request),
    storeEvents: (request) =>
      runningWork.runOrJoin(`events ${request.events[0]?.id}`, () => storeEvents(services, request)),
    finishScheduledRun: (request) =>
      runningWork.runOrJoin(`finish ${request.sessionId}`, () => finishScheduledRun(services, request)),
    callWebhook: (delivery) => callWebhook(services, delivery),
    endSession: (sessionId) =>
      runningWork.runOrJoin(`end ${sessionId}`, async () => {
        const { hooks } = await services.toolboxes.of(await loadSession(services, sessionId));
        await hooks.notify({ type: "session_end" });
        await releaseEnvironment(store, homeOf(services.env), sessionId, true);
      }),
    cancelTurn: (request) =>
      guard.cancel(request, () => runStep("cancel", request, () => cancelTurn(services, request))),
    withholdCalls: (request) =>
      runningWork.runOrJoin(`withhold ${request.ids.join()}`, (signal) => withholdCalls(services, request, signal)),
    pauseTurn: (request) =>
      guard.control(request.sessionId, request, () =>
        runningWork.runOrJoin(`pause ${request.sessionId} ${request.after}`, (signal) =>
          pauseTurn(services, request, signal),
        ),
      ),
  };
}
