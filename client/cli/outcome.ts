import { formatUsage } from "../../core/format.ts";
import type { SessionState } from "../../core/session.ts";
import type { TurnResult } from "../sessions.ts";
import { describeRequest } from "./ask.ts";
import { remark } from "./terminal.ts";

export const EXIT_CODES: Record<SessionState, number> = {
  running: 0,
  completed: 0,
  failed: 1,
  waiting: 3,
  paused: 3,
  cancelled: 130,
};
export const USAGE_EXIT_CODE = 2;

const LISTED_REQUESTS = 10;

/** Says how a turn stands, and what to type next. */
export function explainState(
  { sessionId: id, state, error, reason, pending }: TurnResult,
  isScript: boolean,
  say = remark,
): void {
  if (state === "running") say(`Running. Follow it with: perdure attach ${id}`);
  if (state === "failed") say(`Failed. ${error?.name}: ${error?.message}`, "red");
  if (state === "paused") say(`${reason}\nGo on with: perdure resume ${id}`, "yellow");
  if (state === "cancelled")
    say(`Cancelled. Go on with: perdure resume ${id} ${isScript ? "PROMPT" : "[PROMPT]"}`, "yellow");
  if (state !== "waiting") return;
  say("Waiting for:", "yellow");
  for (const request of pending.slice(0, LISTED_REQUESTS)) say(`  ${request.id}  ${describeRequest(request)}`);
  if (pending.length > LISTED_REQUESTS) say(`  … and ${pending.length - LISTED_REQUESTS} more`);
  const settle =
    pending[0]?.kind === "question" ? `answer ${id} TEXT` : `approve ${id}${pending.length > 1 ? " [--all]" : ""}`;
  say(`Settle it with "perdure ${settle}" or "perdure deny ${id}", then follow it with "perdure attach ${id}".`);
}

export function footerOf({ sessionId, usage }: TurnResult, uiUrl: string | null): string {
  return [`Session ${sessionId}`, usage.steps > 0 && formatUsage(usage), uiUrl].filter(Boolean).join(" · ");
}
