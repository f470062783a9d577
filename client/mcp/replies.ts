// What the other agent's model is told of a script.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { oneLine, plural } from "../../core/text.ts";
import type { PendingRequest, Plan, TurnResult } from "../index.ts";
import { planLines } from "../terminal/listing.ts";
import { textOf } from "./asking.ts";
import type { Exchange } from "./exchange.ts";
import { handleOf, isOver, type Job } from "./job.ts";
import { Unanswered } from "./unanswered.ts";

const PLAN_LINES = 20;

export function textReply(text: string, isError = false): CallToolResult {
  return { content: [{ type: "text", text }], ...(isError && { isError }) };
}

export const callWait = (handle: string): string => `wait({ handle: "${handle}" })`;

function describeRequest(request: PendingRequest, plan: Plan | undefined): string {
  if (request.kind === "question") return `the user's answer to: ${oneLine(request.message, 1000)}`;
  const call = `${request.tool} ${oneLine(JSON.stringify(request.arguments), 500)}`;
  return `a person's approval of:\n${plan ? textOf(planLines(plan, { room: PLAN_LINES })) : call}`;
}

function describeWaiting({ caller }: Exchange, { turn }: Job, request: PendingRequest, plan: Plan | undefined): string {
  const how = caller.howToSettle(turn.sessionId, { kind: request.kind, planId: plan?.id });
  return [
    `The script waits for ${describeRequest(request, plan)}`,
    `Only a person may settle this: do not do it for them, or get around it. Tell the user that ${how}`,
    `Then call ${callWait(handleOf(turn))} for the result.`,
  ].join("\n\n");
}

async function describeRunning({ caller }: Exchange, job: Job): Promise<string> {
  const { awaitedEvents } = await caller.perdure.summary(job.turn.sessionId);
  return [
    `The script is still running, and has finished ${plural(job.finishedCalls, "call")}.`,
    awaitedEvents
      ? `It waits for the outside event ${awaitedEvents.join(", ")}.`
      : job.latest && `Latest: ${job.latest}`,
    `It goes on even if you disconnect. Do not send it again: call ${callWait(handleOf(job.turn))} for the result.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function describeEnd({ report }: Job, { state, text, error }: TurnResult): string {
  // A session that was begun elsewhere may have ended with a model's answer.
  if (text) return text;
  return report?.preview ?? (error ? `${error.name}: ${error.message}` : `The script was ${state} before it began.`);
}

async function describe(exchange: Exchange, job: Job, result: TurnResult, plan: Plan | undefined): Promise<string> {
  const { sessionId, state, pending, reason } = result;
  if (isOver(result)) return describeEnd(job, result);
  if (state === "waiting" && pending[0]) return describeWaiting(exchange, job, pending[0], plan);
  if (state !== "paused") return describeRunning(exchange, job);
  return `The script is paused. ${reason}\nA person can go on with "perdure resume ${sessionId}". Then call ${callWait(handleOf(job.turn))}.`;
}

/** The first block is the script's own report, and the last names its session. From here on, the same script is new work. */
export async function replyOn(exchange: Exchange, job: Job, result: TurnResult, plan?: Plan): Promise<CallToolResult> {
  const { sessionId, state, account } = result;
  const shown =
    isOver(result) && job.report?.media ? await exchange.caller.perdure.media(sessionId, job.report.id) : [];
  const media = shown.flatMap(({ type, mediaType, data }) =>
    type === "document" ? [] : [{ type, mimeType: mediaType, data }],
  );
  if (!exchange.gone.aborted) new Unanswered(exchange.caller).answered(job.turn);
  const isError = state === "failed" || state === "cancelled";
  // The connection may be another by the time of the amend.
  const session = isError && account ? `Pass session: "${sessionId}" with the next script.` : `Session: ${sessionId}`;
  const notes = [...job.remarks, ...job.warnings.map((warning) => `Warning: ${warning}`), session];
  return {
    content: [
      { type: "text", text: await describe(exchange, job, result, plan) },
      ...media,
      { type: "text", text: notes.join("\n") },
    ],
    ...(isError && { isError }),
    _meta: { "perdure/job": { session: sessionId, handle: handleOf(job.turn), state } },
  };
}
