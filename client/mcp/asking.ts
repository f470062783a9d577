// Puts what a script waits for to the person, through elicitation, and records their answer. The answer comes from the
// client's own form, outside any tool's arguments, so the model cannot give it.
import {
  type ElicitRequestFormParams,
  inputRequired,
  type InputRequiredResult,
  inputResponse,
  isSpecType,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { describeAnswer } from "../../core/choices.ts";
import { UsageError } from "../../core/errors.ts";
import { isJsonObject, type Json } from "../../core/json.ts";
import { printable } from "../../core/text.ts";
import type { PendingRequest, Perdure, Plan } from "../index.ts";
import { type Line, planLines, wholeLines } from "../terminal/listing.ts";
import { readCallNumbers } from "../terminal/replies.ts";
import type { Approval, Question } from "../status.ts";
import type { Exchange } from "./exchange.ts";
import { handleOf, type Job } from "./job.ts";

/** Clients give up on a request after some eight rounds. A `wait` starts the count again. */
export const MAX_ROUNDS = 6;
/** A longer plan is shortened, and the form says where to read it whole. */
const MAX_FORM_LENGTH = 30_000;
const BRIEF_LINES = 60;

/**
 * What a form was about. The client sends it back with the answer. It needs no signature, because it gives no right:
 * the session and the caller's role are checked again.
 */
const askedSchema = z.object({
  handle: z.string(),
  round: z.coerce.number().int(),
  progress: z.coerce.number(),
  request: z.string(),
  plan: z.string().optional(),
});
export type Asked = z.output<typeof askedSchema>;

export function askedIn({ context }: Exchange): Asked | undefined {
  const state = context.mcpReq.requestState<string>();
  if (state === undefined) return undefined;
  const asked = askedSchema.safeParse(Object.fromEntries(new URLSearchParams(state)));
  if (asked.success) return asked.data;
  throw new UsageError("The requestState is not one that this server gave. Send it back unchanged.");
}

type Form = Pick<ElicitRequestFormParams, "message" | "requestedSchema">;

export const textOf = (lines: Line[]): string => lines.map(({ text }) => text).join("\n");

const APPROVE = { type: "boolean", title: "Approve" } as const;

function planForm(plan: Plan, elsewhere: string): Form {
  const whole = textOf(planLines(plan));
  const listing =
    whole.length <= MAX_FORM_LENGTH ? whole : `${textOf(planLines(plan, { room: BRIEF_LINES }))}\n\n${elsewhere}`;
  const except = { type: "string", title: "Except", description: "Calls to deny, by number, such as 2,4-6" } as const;
  return {
    message: `Allow a script to make these calls?\n\n${listing}`,
    requestedSchema: { type: "object", properties: { approve: APPROVE, except }, required: ["approve"] },
  };
}

function callForm(approval: Approval): Form {
  return {
    message: `Allow ${approval.tool}?\n\n${textOf(wholeLines(approval))}`,
    requestedSchema: { type: "object", properties: { approve: APPROVE }, required: ["approve"] },
  };
}

/** A form holds only flat fields. Any other answer is typed as text, which the library reads as it does a command's. */
function questionForm({ message, url, schema }: Question): Form & { isWrapped: boolean } {
  const asking = [message, url].filter(Boolean).join("\n");
  const wrap = (answer: unknown): unknown => ({
    type: "object",
    properties: { answer },
    required: url ? [] : ["answer"],
  });
  for (const requestedSchema of schema ? [schema, wrap(schema)] : []) {
    const form = { message: asking, requestedSchema };
    if (isSpecType.ElicitRequestFormParams(form)) return { ...(form as Form), isWrapped: requestedSchema !== schema };
  }
  const requestedSchema = wrap({ type: "string", title: "Answer" }) as Form["requestedSchema"];
  return { message: [asking, ...describeAnswer(schema)].join("\n"), requestedSchema, isWrapped: true };
}

/** With a `plan`, the one answer covers all of its firm calls. */
export async function ask(
  { caller }: Exchange,
  job: Job,
  { request, plan, round }: { request: PendingRequest; plan: Plan | undefined; round: number },
): Promise<InputRequiredResult> {
  const { sessionId } = job.turn;
  const whole = await caller.perdure.request(sessionId, request.id);
  const elsewhere = caller.howToSettle(sessionId, { kind: "approval", planId: plan?.id });
  const { message, requestedSchema } =
    whole.kind === "question"
      ? questionForm(whole)
      : plan
        ? planForm(plan, `For whoever wants all of it: ${elsewhere}`)
        : callForm(whole);
  const asked = {
    handle: handleOf(job.turn),
    round: String(round),
    progress: String(job.progress),
    request: request.id,
  };
  return inputRequired({
    inputRequests: { person: inputRequired.elicit({ message: printable(message), requestedSchema }) },
    requestState: new URLSearchParams({ ...asked, ...(plan && { plan: plan.id }) }).toString(),
  });
}

/** False if the person closed the form, so that nothing was settled. A `UsageError` says why an answer does not hold. */
export async function settle({ caller, context }: Exchange, sessionId: string, asked: Asked): Promise<boolean> {
  const { perdure, by } = caller;
  const response = inputResponse(context.mcpReq.inputResponses, "person");
  if (response.kind !== "elicit" || response.action === "cancel") return false;
  const request = (await perdure.result(sessionId)).pending.find(({ id }) => id === asked.request);
  // Someone else was quicker.
  if (!request) return true;
  const content = response.action === "accept" ? ((response.content ?? {}) as Json) : undefined;
  const choice = { request: request.id, by };
  if (request.kind === "question") {
    if (!isJsonObject(content)) await perdure.deny(sessionId, choice);
    else await perdure.answer(sessionId, questionForm(request).isWrapped ? (content.answer ?? "") : content, choice);
    return true;
  }

  if (!caller.isApprover) throw new UsageError("Only an approver can decide this.");
  const { approve, except } = isJsonObject(content) ? content : { approve: false, except: "" };
  // Some clients accept every form, unseen and empty.
  if (typeof approve !== "boolean") return false;
  if (asked.plan === undefined) await (approve ? perdure.approve(sessionId, choice) : perdure.deny(sessionId, choice));
  else {
    const struck = String(except ?? "").trim();
    // A refusal strikes out every call, or a script that catches the denial would ask for each of the others in turn.
    const strike = approve ? (struck ? readCallNumbers(struck) : []) : await firmCalls(perdure, sessionId, request.id);
    await perdure.approve(sessionId, { plan: asked.plan, strike, by });
  }
  return true;
}

async function firmCalls(perdure: Perdure, sessionId: string, request: string): Promise<number[]> {
  return (await perdure.plan(sessionId, { request })).calls.flatMap(({ firm }, index) => (firm ? [index] : []));
}
