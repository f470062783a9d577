import { type AgentContext, methods, type PermissionOption, type ToolCall } from "@agentclientprotocol/sdk";
import { UsageError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { ApproveOptions, Perdure } from "../index.ts";
import { type Approval, gistOf } from "../status.ts";
import { kindOf, shown } from "./updates.ts";

type Choice = "allowed" | "denied" | "withdrawn" | "cancelled";

export interface Asking {
  perdure: Perdure;
  editor: AgentContext;
  /** The id that the editor knows the conversation by. */
  threadId: string;
  sessionId: string;
  signal: AbortSignal;
}

export function callOf(approval: Approval): ToolCall {
  const { callId, tool, arguments: args, preview, previewLanguage } = approval;
  const content = [shown(preview, previewLanguage === "diff" ? "diff" : "")];
  return { toolCallId: callId, title: oneLine(gistOf(approval)), kind: kindOf(tool), rawInput: args, content };
}

/** The options that allow the call, each with the rules that it adds. */
const SCOPES = new Map<string, ApproveOptions>([
  ["allow_once", {}],
  ["allow_always", { always: true }],
  ["allow_project", { project: true }],
  ["allow_server", { server: true }],
]);

function optionsOf({ rules, serverRule }: Approval): PermissionOption[] {
  const always = (optionId: string, allowed: string | undefined, scope: string): PermissionOption[] =>
    allowed ? [{ optionId, kind: "allow_always", name: `Allow ${allowed} for this ${scope}` }] : [];
  return [
    { optionId: "allow_once", kind: "allow_once", name: "Allow" },
    ...always("allow_always", rules.join(", "), "session"),
    ...always("allow_project", rules.join(", "), "project"),
    ...always("allow_server", serverRule, "session"),
    { optionId: "reject_once", kind: "reject_once", name: "Deny" },
  ];
}

/** Puts an approval to the editor, and records the decision. */
export async function askPermission(
  { perdure, editor, threadId, sessionId }: Asking,
  approval: Approval,
  over: AbortSignal,
): Promise<Choice> {
  if (over.aborted) return "withdrawn";
  try {
    const { outcome } = await editor.request(
      methods.client.session.requestPermission,
      { sessionId: threadId, toolCall: callOf(approval), options: optionsOf(approval) },
      { cancellationSignal: over, stopWaitingOnCancel: true },
    );
    if (outcome.outcome === "cancelled") return "cancelled";
    const request = approval.id;
    const scope = SCOPES.get(outcome.optionId);
    if (scope) await perdure.approve(sessionId, { request, ...scope });
    else await perdure.deny(sessionId, { request });
    return scope ? "allowed" : "denied";
  } catch (error) {
    // A `UsageError` says that someone else decided first.
    if (over.aborted || error instanceof UsageError) return "withdrawn";
    throw error;
  }
}
