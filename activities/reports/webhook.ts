import { createHmac } from "node:crypto";
import { Context } from "@temporalio/activity";
import { ApplicationFailure, WorkflowNotFoundError } from "@temporalio/common";
import { messageOf } from "../../core/errors.ts";
import type { TurnStopped } from "../../core/events.ts";
import { fetchVia } from "../../core/host/network/fetch.ts";
import type { Store } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { expandVariables } from "../../core/host/environment/variables.ts";
import type { Hash } from "../../core/json.ts";
import { type PlanSummary, summarizePlan } from "../../core/plan.ts";
import { WEBHOOK_WORKFLOW, webhookWorkflowId } from "../../core/protocol.ts";
import { rootOf, type Session, type Request as SessionRequest } from "../../core/session.ts";
import { WEBHOOK_KEY_HINT, WEBHOOK_KEYS } from "../../core/settings/session.ts";
import type { Usage } from "../../core/usage.ts";
import type { StepDraft } from "../engine/step/draft.ts";
import type { StepHooks } from "../engine/step/hooks.ts";
import type { Services } from "../engine/step/services.ts";

const TIMEOUT_MS = 20_000;
/** Receivers often refuse a body of a few megabytes. */
const MAX_RESULT_BYTES = 1024 * 1024;
const MAX_PENDING = 100;

export interface Delivery {
  sessionId: string;
  report: Hash;
}

export function webhookHooks(store: Store): StepHooks {
  return {
    beforeCommit: draftWebhook,
    questionAsked(session, question, { settings, log }) {
      if (!settings.webhook) return;
      reportQuestion(store, session, question).catch((error: unknown) =>
        log.warn({ err: error }, "The webhook was not told of a question"),
      );
    },
  };
}

/** Adds to a step the report that its webhook is due, if the step has begun a wait or stopped the turn. */
async function draftWebhook(step: StepDraft): Promise<void> {
  const { session, changes, turn } = step;
  const { plan } = changes.plan ?? {};
  const summary = plan && plan.calls.length > 1 ? summarizePlan(plan) : undefined;
  const waiting = summary ? await waitingForPlan(step, summary) : changes.requests;
  const pending = waiting.filter((request) => request.kind !== "subagent").slice(0, MAX_PENDING);
  // A subagent's waits concern people; its end concerns only its caller.
  const stop = session.parent ? undefined : changes.events.findLast((event) => event.type === "session");
  const ended = stop?.state === "running" ? undefined : stop;
  if ((!ended && pending.length === 0) || !(await step.settings()).webhook) return;
  step.checkpoint.webhook = step.put(reportOf(step.id, session, turn.usage, pending, ended));
}

/** The approvals that an earlier report told of, now with their plan. */
async function waitingForPlan({ store, session }: StepDraft, plan: PlanSummary): Promise<SessionRequest[]> {
  const pending = await store.requests.pending(session, MAX_PENDING);
  return pending.flatMap((request) =>
    request.kind === "approval" && request.sessionId === session.id ? [{ ...request, plan }] : [],
  );
}

/** A question that a running call asks is part of no step, so its delivery starts here. */
async function reportQuestion(store: Store, session: Session, question: SessionRequest): Promise<void> {
  const report = recordOf(reportOf(question.id, session, session.checkpoint.turn.usage, [question]));
  await store.records.put(session.id, [report]);
  await Context.current().client.workflow.start(WEBHOOK_WORKFLOW, {
    workflowId: webhookWorkflowId(report.hash),
    taskQueue: session.taskQueue,
    args: [session.id, report.hash],
  });
}

function reportOf(id: string, session: Session, usage: Usage, pending: SessionRequest[], ended?: TurnStopped): object {
  const result = { text: ended?.text ?? "", value: ended?.value ?? null };
  // A shortened value would pass for the real one.
  const resultOmitted = Buffer.byteLength(JSON.stringify(result)) > MAX_RESULT_BYTES;
  return {
    id,
    sessionId: rootOf(session),
    state: ended?.state ?? "waiting",
    user: session.user ?? null,
    ...(resultOmitted ? { text: "", value: null } : result),
    resultOmitted,
    error: ended?.error ?? null,
    reason: ended?.reason ?? null,
    pauseCause: ended?.pauseCause ?? null,
    usage,
    pending,
  };
}

/** The headers of Standard Webhooks. Each attempt is signed anew, so that a receiver can refuse an old copy. */
export function signatureHeaders(secret: string, reportId: string, body: string, now: number): Record<string, string> {
  if (!WEBHOOK_KEYS.test(secret)) throw new Error(`its secret is malformed: ${WEBHOOK_KEY_HINT}`);
  // A dot separates the signed parts.
  const id = reportId.replaceAll(".", "_");
  const timestamp = String(Math.floor(now / 1000));
  const signatures = secret
    .trim()
    .split(/\s+/)
    .map((key) => {
      const hmac = createHmac("sha256", Buffer.from(key.slice("whsec_".length), "base64"));
      return `v1,${hmac.update(`${id}.${timestamp}.${body}`).digest("base64")}`;
    });
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures.join(" ") };
}

export async function isBeingDelivered(report: Hash): Promise<boolean> {
  try {
    const { status } = await Context.current().client.workflow.getHandle(webhookWorkflowId(report)).describe();
    return status.name === "RUNNING";
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

export async function callWebhook({ store, toolboxes }: Services, { sessionId, report }: Delivery): Promise<void> {
  const session = await store.sessions.get(sessionId);
  const context = session && (await toolboxes.contextOf(session));
  const webhook = context?.settings.webhook;
  if (!context || !webhook) return;
  const giveUp = async (reason: string): Promise<never> => {
    await store.events.warn(sessionId, `The webhook was not delivered: ${reason}`);
    throw ApplicationFailure.nonRetryable(reason, "WebhookRefused");
  };

  const body = await store.records.get<{ id: string }>(report);
  const headers = new Headers({ "content-type": "application/json", "idempotency-key": body.id });
  const text = JSON.stringify(body);
  let url: string;
  try {
    for (const [name, value] of Object.entries(webhook.headers)) headers.set(name, expandVariables(value, context.env));
    const signed =
      webhook.secret && signatureHeaders(expandVariables(webhook.secret, context.env), body.id, text, Date.now());
    for (const [name, value] of Object.entries(signed || {})) headers.set(name, value);
    // Unlike URL, Request also refuses a user name and password, as fetch would.
    url = new Request(expandVariables(webhook.url, context.env)).url;
  } catch (error) {
    // A TypeError would quote the address or the header, with its secret.
    return giveUp(error instanceof TypeError ? "its address or a header is malformed." : messageOf(error));
  }
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const init: RequestInit = { method: "POST", headers, body: text, redirect: "manual", signal };
  const { ok, status, body: reply } = await fetchVia(context.env, url, init);
  await reply?.cancel();
  if (status >= 500 || status === 408 || status === 429) throw new Error(`The webhook answered ${status}.`);
  if (!ok) await giveUp(`it answered ${status}.`);
}
