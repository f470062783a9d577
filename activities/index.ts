import { Context } from "@temporalio/activity";
import { releaseEnvironment } from "../core/host/environment/release.ts";
import { homeOf } from "../core/host/paths.ts";
import type { Hash } from "../core/json.ts";
import type { Position, StepRef } from "../core/protocol.ts";
import { callTool } from "./engine/calls/call-tool.ts";
import { runHostCommand } from "./commands/index.ts";
import { createScheduledSession, type ScheduledSession } from "./schedules.ts";
import { runScript, type SliceRequest } from "./engine/script/run-script.ts";
import type { Services } from "./engine/step/services.ts";
import { cancelTurn, pauseTurn, type StopRequest } from "./engine/control/close.ts";
import { callModel } from "./engine/turn/model.ts";
import { type OpenRequest, openSession } from "./engine/control/open.ts";
import { loadSession } from "./engine/step/step.ts";
import { callWebhook, type Delivery } from "./reports/webhook.ts";

export interface Activities {
  openSession(request: OpenRequest): Promise<Position>;
  callModel(step: StepRef): Promise<Position>;
  runScript(request: SliceRequest): Promise<Position>;
  /** Returns a preview of the call, for people who read the history. */
  callTool(call: { id: string }): Promise<string>;
  callToolAndContinue(call: { id: string } & StepRef): Promise<Position>;
  /** Takes and returns the address of a posted record, so that neither is bound by the size of a payload. */
  runHostCommand(request: Hash): Promise<Hash>;
  createScheduledSession(request: ScheduledSession): Promise<boolean>;
  callWebhook(delivery: Delivery): Promise<void>;
  endSession(sessionId: string): Promise<void>;
  cancelTurn(request: StopRequest): Promise<Position>;
  pauseTurn(request: StopRequest & { modelRuns: boolean }): Promise<Position>;
}

export function createActivities(services: Services, heartbeatTimeoutMs: number): Activities {
  const { runningWork, store } = services;
  const runStep = <Result>(
    kind: string,
    { sessionId, after }: StepRef,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> => {
    const isNext = async (): Promise<boolean> => (await store.sessions.get(sessionId))?.step === after;
    return runningWork.runOrJoin(`${kind} ${sessionId} ${after}`, work, isNext);
  };

  const activities: Activities = {
    async openSession(request) {
      const { workflowExecution, activityId } = Context.current().info;
      const key = `open ${workflowExecution?.runId} ${activityId}`;
      return { ...(await runningWork.runOrJoin(key, () => openSession(services, request))), heartbeatTimeoutMs };
    },
    callModel(step) {
      const { attempt } = Context.current().info;
      return runStep("model", step, (signal) => callModel(services, step, attempt, signal));
    },
    runScript: (request) => runStep("script", request, (signal) => runScript(services, request, signal)),
    callTool: ({ id }) =>
      runningWork.runOrJoin(
        id,
        (signal) => callTool(services, id, signal),
        () => store.calls.isOpen(id),
      ),
    async callToolAndContinue({ id, ...step }) {
      const preview = await activities.callTool({ id });
      const position = await activities.runScript({ ...step, finished: [id] });
      return position.next.kind === "script" ? { ...position, preview } : position;
    },
    runHostCommand: (request) => runningWork.runOrJoin(request, (signal) => runHostCommand(services, request, signal)),
    createScheduledSession: (request) => createScheduledSession(services, request),
    callWebhook: (delivery) => callWebhook(services, delivery),
    endSession: (sessionId) =>
      runningWork.runOrJoin(`end ${sessionId}`, async () => {
        const { hooks } = await services.toolboxes.of(await loadSession(services, sessionId));
        await hooks.notify({ type: "session_end" });
        await releaseEnvironment(store, homeOf(services.env), sessionId, true);
      }),
    cancelTurn: (request) => runStep("cancel", request, () => cancelTurn(services, request)),
    pauseTurn: (request) =>
      runningWork.runOrJoin(`pause ${request.sessionId} ${request.after}`, (signal) =>
        pauseTurn(services, request, signal),
      ),
  };
  return activities;
}
