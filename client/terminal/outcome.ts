import { formatUsage } from "../../core/format.ts";
import type { PendingRequest } from "../../core/session.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Perdure, TurnResult } from "../index.ts";
import { print, printJson, remark } from "./io.ts";

const LISTED_REQUESTS = 10;

/** Says how a turn stands, and what to type next. */
export async function explainState(
  perdure: Perdure,
  { sessionId: id, state, error, reason, pending }: TurnResult,
  say = remark,
): Promise<void> {
  if (state === "running") say(`Running. Follow it with: perdure attach ${id}`);
  if (state === "failed") say(`Failed. ${error?.name}: ${error?.message}`, "red");
  if (state === "paused") say(`${reason}\nGo on with: perdure resume ${id}`, "yellow");
  if (state === "cancelled") {
    const { turnKind } = await perdure.show(id);
    say(`Cancelled. Go on with: perdure resume ${id} ${turnKind === "script" ? "PROMPT" : "[PROMPT]"}`, "yellow");
  }
  if (state !== "waiting") return;
  say("Waiting for:", "yellow");
  for (const request of pending.slice(0, LISTED_REQUESTS)) say(`  ${request.id}  ${describeRequest(request)}`);
  if (pending.length > LISTED_REQUESTS) say(`  … and ${pending.length - LISTED_REQUESTS} more`);
  const settle =
    pending[0]?.kind === "question" ? `answer ${id} TEXT` : `approve ${id}${pending.length > 1 ? " [--all]" : ""}`;
  say(`Settle it with "perdure ${settle}" or "perdure deny ${id}", then follow it with "perdure attach ${id}".`);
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

/** Says what was settled, and what still waits. */
export async function reportDecision(
  perdure: Perdure,
  id: string,
  { verb, settled, json }: { verb: string; settled: PendingRequest[]; json?: boolean },
): Promise<void> {
  const result = await perdure.result(id);
  if (json) return printJson({ ...result, settled: settled.map((request) => request.id) });
  const [first, ...others] = settled;
  print(`${verb} ${first && others.length === 0 ? describeRequest(first) : plural(settled.length, "request")}`);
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
