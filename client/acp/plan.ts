// A plan joins a request as a permission request of its own, so no click that was meant for one can answer the other.

import { methods, type PermissionOption, type ToolCall } from "@agentclientprotocol/sdk";
import { UsageError } from "../../core/errors.ts";
import { type Plan, summarizePlan } from "../index.ts";
import { describePlan, planLines } from "../terminal/listing.ts";
import { hintsOf, joinedPlanOf, listingOf, type Review, type Shown, titleOf } from "../terminal/review.ts";
import type { Approval } from "../status.ts";
import type { Asking } from "./permission.ts";
import type { Relay } from "./relay.ts";
import { aside, fenced, shown } from "./updates.ts";

/** A longer plan is shortened to this, and can be read page by page. */
const MAX_LINES = 1000;

const OPTIONS: PermissionOption[] = [
  { optionId: "plan", kind: "allow_once", name: "Allow the whole plan" },
  { optionId: "review", kind: "reject_once", name: "Strike calls out, or read it page by page" },
  { optionId: "singly", kind: "reject_once", name: "Go call by call" },
];

function callOf(plan: Plan, { id }: Approval): ToolCall {
  const whole = planLines(plan);
  const [, ...lines] = whole.length > MAX_LINES ? planLines(plan, { room: MAX_LINES }) : whole;
  return {
    toolCallId: `plan-${plan.id}-${id}`,
    title: `Plan: ${describePlan(summarizePlan(plan))}`,
    kind: "other",
    content: [shown(lines.map(({ text }) => text).join("\n"))],
  };
}

/** Undefined if the request has been settled, or `over` aborts, before it has a plan. */
async function planWhenReady(
  { perdure, sessionId }: Asking,
  review: Review,
  { id }: Approval,
  over: AbortSignal,
): Promise<Plan | undefined> {
  for await (const { pending } of perdure.watch(sessionId, { signal: over })) {
    await review.update(pending);
    const { shown: now } = review;
    if (now?.pending[0].id !== id) break;
    if (now.plan) return now.plan;
  }
  return undefined;
}

/** Offers the request's plan once it is ready, until `over` aborts. True if the person wants to answer it in words. */
export async function offerPlan(
  asking: Asking & { relay: Relay; review: Review },
  approval: Approval,
  over: AbortSignal,
): Promise<boolean> {
  const { perdure, editor, threadId, sessionId, relay, review } = asking;
  const plan = review.isCallByCall(approval) ? undefined : await planWhenReady(asking, review, approval, over);
  if (!plan || over.aborted) return false;
  const toolCall = callOf(plan, approval);
  await relay.send(...relay.updates.awaiting(toolCall));
  let isApproved = false;
  try {
    const { outcome } = await editor.request(
      methods.client.session.requestPermission,
      { sessionId: threadId, toolCall, options: OPTIONS },
      { cancellationSignal: over, stopWaitingOnCancel: true },
    );
    const choice = outcome.outcome === "selected" ? outcome.optionId : undefined;
    if (choice === "plan") isApproved = (await perdure.approve(sessionId, { plan: plan.id })).length > 0;
    if (choice === "singly") review.goCallByCall(approval);
    return choice === "review";
  } catch (error) {
    // A `UsageError` says that the plan has changed. Otherwise the person passed it over, and answered the one call.
    if (error instanceof UsageError) await relay.send(aside(error.message));
    else if (over.aborted) review.goCallByCall(approval);
    else throw error;
    return false;
  } finally {
    await relay.send(relay.updates.end(toolCall.toolCallId, isApproved));
  }
}

/** A request and its plan as a message, for a person who answers in words. */
export function describeReview(now: Shown): string {
  const [request] = now.pending;
  const own = listingOf(now) ?? (request.kind === "approval" ? [{ text: request.preview }] : []);
  const lines = [{ text: titleOf(now) }, ...own, ...joinedPlanOf(now)].map(({ text }) => text);
  const hints = hintsOf(now).map(([word, effect]) =>
    word === "Enter" ? `- \`view\`: ${effect}` : `- \`${word}\`: ${effect}`,
  );
  const answers = now.batch ? "- `yes`, or `no` to go back" : "- `yes` or `no`: for this call alone";
  return ["", fenced(lines.join("\n")), "Reply with one of these:", [...hints, answers].join("\n")].join("\n\n");
}
