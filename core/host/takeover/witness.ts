// Temporal's history is written after the store and apart from it. So it can tell what a restored store has lost.
import type { Client } from "@temporalio/client";
import type { Payload } from "@temporalio/common";
import { codeOf } from "../../errors.ts";
import {
  type CallReceipt,
  type CallRef,
  CALLS_IN_A_SPRINT,
  type Position,
  type SprintEnd,
  type SprintRequest,
} from "../../protocol.ts";
import type { LostCall, Session } from "../../session.ts";
import type { Suspect } from "../store/epochs.ts";

const NOT_FOUND = 5;
/** The last position is most often among a history's last few events. */
const PAGE = { forLast: 20, forAll: 1000 };

async function decode({ options: { loadedDataConverter } }: Client, encoded: Payload[]): Promise<unknown> {
  let payloads = encoded;
  for (const codec of loadedDataConverter.payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads[0] && loadedDataConverter.payloadConverter.fromPayload(payloads[0]);
}

/**
 * What the activities of one run of the session's workflow gave, newest first. A sprint that gave no list of its calls
 * shows as its request. Without `runId`, it reads the latest run.
 */
async function* resultsOf(
  client: Client,
  session: Session,
  maximumPageSize: number,
  runId?: string,
): AsyncGenerator<SprintEnd | CallReceipt | SprintRequest> {
  const request = {
    namespace: client.options.namespace,
    execution: { workflowId: session.id, runId },
    maximumPageSize,
  };
  const listed = new Set<string>();
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService
      .getWorkflowExecutionHistoryReverse({ ...request, nextPageToken })
      .catch((error: unknown) => (codeOf(error) === NOT_FOUND ? undefined : Promise.reject(error)));
    const events = page?.history?.events ?? [];
    // The id may also be that of a deleted session, or of one in another store. Format 1 has no stamps to tell by.
    const queues = events.map((event) => event.activityTaskScheduledEventAttributes?.taskQueue?.name);
    if (queues.some((queue) => queue && queue !== session.taskQueue)) return;
    for (const { eventId, eventTime, ...event } of events) {
      const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } =
        event;
      const isUnlisted = scheduled?.activityType?.name === "sprint" && !listed.has(String(eventId));
      const payloads = (isUnlisted ? scheduled.input : completed?.result)?.payloads;
      const result = payloads && (await decode(client, payloads));
      if (typeof result !== "object" || result === null) continue;
      const { stamp, next, made } = result as Partial<SprintEnd>;
      const isEarlier = Number(eventTime?.seconds) * 1000 < session.createdAt;
      if (stamp ? !session.traceId.startsWith(stamp.trace) : next && isEarlier) return;
      if (made) listed.add(String(completed?.scheduledEventId));
      yield result as SprintEnd | CallReceipt | SprintRequest;
    }
    nextPageToken = page?.nextPageToken;
  } while (nextPageToken?.length);
}

/** Where Temporal last saw the session, whether its workflow is open or has ended. */
export async function lastPosition(client: Client, session: Session): Promise<Position | undefined> {
  for await (const result of resultsOf(client, session, PAGE.forLast)) if ("next" in result) return result;
  return undefined;
}

async function* runsOf(client: Client, { id }: Session): AsyncGenerator<string | undefined> {
  // The list can lag, and lack the latest run.
  yield undefined;
  for await (const { runId } of client.workflow.list({ query: `WorkflowId = '${id}'` })) yield runId;
}

interface Witnessed {
  calls: LostCall[];
  /** At most this many more were made, by sprints that were cut off before they could list them. */
  unseen: number;
}

/** The calls that were open at the step that the store went back to or released after it, oldest first. */
export async function callsSince(client: Client, session: Session, from: Suspect, epoch: number): Promise<Witnessed> {
  const windows: Pick<CallRef, "id" | "callId" | "summary">[][] = [];
  const receipts = new Map<string, CallReceipt>();
  /** By request, since the latest run can be read twice. */
  const unseen = new Map<string, number>();
  runs: for await (const runId of runsOf(client, session)) {
    for await (const result of resultsOf(client, session, PAGE.forAll, runId)) {
      if ("ids" in result) {
        if (result.stamp?.epoch !== epoch) unseen.set(JSON.stringify(result), CALLS_IN_A_SPRINT - result.ids.length);
        continue;
      }
      for (const receipt of "next" in result ? [result.receipt, ...(result.made ?? [])] : [result])
        if (receipt?.outcome || receipt?.operation) receipts.set(receipt.callId, receipt);
      if (!("next" in result)) continue;
      const { step, next, made = [], stamp = { epoch: 0 } } = result;
      if (stamp.epoch === epoch) continue;
      if (stamp.epoch < from.epoch || step < from.step) break runs;
      if (next.kind === "script") windows.push(next.calls);
      windows.push(made.filter((call) => call.step >= from.step).map((call) => ({ ...call, id: call.callId })));
    }
  }
  const calls = new Map<string, LostCall>();
  for (const { id, callId = id, summary } of windows.reverse().flat()) {
    const { outcome, operation } = receipts.get(callId) ?? {};
    calls.set(callId, { callId, summary, outcome, operation });
  }
  return { calls: [...calls.values()], unseen: [...unseen.values()].reduce((sum, count) => sum + count, 0) };
}
