import { describeAnswer } from "../../core/choices.ts";
import { formatUsage } from "../../core/format.ts";
import type { PendingRequest } from "../../core/session.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Perdure, TurnResult } from "../index.ts";
import { accountLines, amendAdvice, openAccount, resolveAdvice, type ScriptCommand } from "./account.ts";
import { print, printJson, remark } from "./io.ts";
import { describePlan, type Line, oddestFirst } from "./listing.ts";

const LISTED_REQUESTS = 10;

type Say = typeof remark;

/** Says how a turn stands, and what to type next. */
export async function explainState(
  perdure: Perdure,
  result: TurnResult,
  say: Say = remark,
  command: ScriptCommand = {},
): Promise<void> {
  const { sessionId: id, state, error, reason, pending, reused } = result;
  if (state === "running") return say(`Running. Follow it with: perdure attach ${id}`);
  if (state === "paused") return say(`${reason}\nGo on with: perdure resume ${id}`, "yellow");
  if (state === "waiting") return explainWaiting(id, pending, say);
  if (reused) say(`The amend reused ${plural(reused, "finished call")}.`, "dim");
  if (state === "failed") say(`Failed. ${error?.name}: ${error?.message}`, "red");
  if (state === "completed" && !result.account) return;
  const isScript = (await perdure.show(id)).turnKind === "script";
  for (const { text, style } of isScript ? await afterScript(perdure, result, command) : afterPrompt(result))
    say(text, style);
}

function cancelLines({ state }: TurnResult, resume?: string): Line[] {
  const text = resume ? `Cancelled. Go on with: perdure resume ${resume}` : "Cancelled.";
  return state === "cancelled" ? [{ text, style: "yellow" }] : [];
}

/** The model amends its own scripts, so all that is left to the person is its uncertain calls. */
function afterPrompt(result: TurnResult): Line[] {
  const { sessionId: id, account } = result;
  const left = account ? [...accountLines(account), ...resolveAdvice(id, account)] : [];
  return [...cancelLines(result, `${id} [PROMPT]`), ...left];
}

async function afterScript(perdure: Perdure, result: TurnResult, command: ScriptCommand): Promise<Line[]> {
  const { sessionId: id, state, error } = result;
  // A script that was refused before it ran leaves the work of the one before it unfinished.
  const account = result.account ?? (await openAccount(perdure, id));
  if (!account) return cancelLines(result, id);
  // The message of a refusal lists what was done.
  const isRefusal = error?.name === "AmendRefused" || error?.name === "WouldRepeat";
  const canResume = state !== "completed" && result.account !== undefined && !isRefusal;
  return [
    ...cancelLines(result),
    ...accountLines(isRefusal ? { ...account, done: [] } : account),
    ...resolveAdvice(id, account),
    ...amendAdvice(id, command, canResume, account.needsForce),
  ];
}

function explainWaiting(id: string, pending: PendingRequest[], say: Say): void {
  const approvals = pending.filter((request) => request.kind === "approval");
  const isLong = pending.length > LISTED_REQUESTS;
  const listed = isLong ? [...pending.filter(({ kind }) => kind === "question"), ...oddestFirst(approvals)] : pending;
  say("Waiting for:", "yellow");
  for (const request of listed.slice(0, LISTED_REQUESTS)) {
    say(`  ${request.id}  ${describeRequest(request)}`);
    if (request.kind === "question") for (const line of describeAnswer(request.schema)) say(`    ${line}`);
  }
  if (isLong) say(`  … and ${pending.length - LISTED_REQUESTS} more`);
  const settle =
    pending[0]?.kind === "question" ? `answer ${id} TEXT` : `approve ${id}${pending.length > 1 ? " [REQUEST…]" : ""}`;
  say(`Settle it with "perdure ${settle}" or "perdure deny ${id}", then follow it with "perdure attach ${id}".`);
  if (approvals.length === 0 || approvals[0]?.hasNoPlan) return;
  const plan = approvals[0]?.plan;
  say(`See all that the script is about to do${plan ? ` (${describePlan(plan)})` : ""}, and approve it at once:`);
  say(`  perdure plan ${id}\n  perdure approve ${id} --plan ${plan?.id ?? "PLAN_ID"}`);
}

/** Says what a cancel or a pause has done so far. */
export async function explainStop(perdure: Perdure, signal: "cancel" | "pause", result: TurnResult): Promise<void> {
  const { sessionId, state } = result;
  if (state === "cancelled" || state === "paused") return explainState(perdure, result, print);
  if (state === "completed" || state === "failed")
    return print(`Session ${sessionId} has no turn to ${signal}: its last one ${state}.`);
  const when = signal === "pause" ? "once its running calls finish" : "as soon as its worker answers";
  print(`Session ${sessionId} will ${signal} ${when}.`);
}

/** Says what is left to do after `resolve`. */
export async function explainResolved(perdure: Perdure, id: string): Promise<void> {
  const { account, state, turnKind } = await perdure.show(id);
  if (turnKind !== "script") return print(`Tell the model with: perdure send ${id} PROMPT`, "dim");
  const lines = account?.uncertainCount
    ? [...accountLines({ ...account, done: [], failed: [] }), ...resolveAdvice(id, account)]
    : amendAdvice(id, {}, state !== "completed" && account !== undefined, account?.needsForce);
  for (const { text, style } of lines) print(text, style);
}

/** Says what was settled, and what still waits. */
export async function reportDecision(
  perdure: Perdure,
  id: string,
  { verb, settled, json, plan }: { verb: string; settled: PendingRequest[]; json?: boolean; plan?: string },
): Promise<void> {
  const result = await perdure.result(id);
  if (json) return printJson({ ...result, settled: settled.map((request) => request.id) });
  const [first, ...others] = settled;
  const requests = first && others.length === 0 ? describeRequest(first) : plural(settled.length, "request");
  print(`${verb} ${plan === undefined ? requests : `the plan ${plan}`}`);
  const left = result.pending.length;
  const next =
    left > 0 ? `${plural(left, "request")} still pending.` : `Follow it with: perdure attach ${result.sessionId}`;
  print(next, "dim");
}

function describeRequest(request: PendingRequest): string {
  if (request.kind === "question")
    return `${oneLine(request.message, 300)}${request.url ? ` (${oneLine(request.url, 2000)})` : ""}`;
  return `${request.tool} ${oneLine(JSON.stringify(request.arguments), 200)}`;
}

export function footerOf({ sessionId, usage }: TurnResult, uiUrl: string | null): string {
  return [`Session ${sessionId}`, usage.steps > 0 && formatUsage(usage), uiUrl].filter(Boolean).join(" · ");
}
