// What every front end reads from a session's state and its requests. The web page bundles this, so it needs nothing of Node.
import type { PendingRequest, SessionState } from "../core/session.ts";

export type Approval = Extract<PendingRequest, { kind: "approval" }>;
export type Question = Extract<PendingRequest, { kind: "question" }>;

/** Whether the turn goes on with no `resume`: it runs, or waits for a person. */
export function isUnderWay(state: SessionState | undefined): boolean {
  return state === "running" || state === "waiting";
}

/** The state as a person is told it. A denial is somebody's decision, so it does not show as a failure. */
export function shownState({ state, denied }: { state: SessionState; denied?: true }): SessionState | "denied" {
  return denied ? "denied" : state;
}

/** A call's id is its script's, a dot and its ordinal. */
export function scriptIdOf({ callId }: PendingRequest): string {
  return callId.slice(0, callId.lastIndexOf("."));
}

/** The tool, with the file that it changes or else its preview. It can be long. */
export function gistOf({ tool, preview, previewLanguage, arguments: args }: Approval): string {
  return `${tool}: ${previewLanguage === "diff" ? ((args as { path?: string }).path ?? "") : preview}`;
}
