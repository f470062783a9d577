import { type AgentContext, methods, type PermissionOption, type ToolCall } from "@agentclientprotocol/sdk";
import { UsageError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { Perdure } from "../index.ts";
import type { Approval } from "../terminal/review.ts";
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

export function callOf({ callId, tool, arguments: args, preview, previewLanguage }: Approval): ToolCall {
  const isEdit = previewLanguage === "diff";
  const subject = isEdit ? ((args as { path?: string }).path ?? "") : preview;
  const content = [shown(preview, isEdit ? "diff" : "")];
  return { toolCallId: callId, title: oneLine(`${tool}: ${subject}`), kind: kindOf(tool), rawInput: args, content };
}

function optionsOf({ rules }: Approval): PermissionOption[] {
  const option = (kind: PermissionOption["kind"], name: string): PermissionOption => ({ optionId: kind, kind, name });
  const always = option("allow_always", `Allow ${rules.join(", ")} for this session`);
  return [option("allow_once", "Allow"), ...(rules.length > 0 ? [always] : []), option("reject_once", "Deny")];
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
    const always = outcome.optionId === "allow_always";
    const allowed = always || outcome.optionId === "allow_once";
    if (allowed) await perdure.approve(sessionId, { request, always });
    else await perdure.deny(sessionId, { request });
    return allowed ? "allowed" : "denied";
  } catch (error) {
    // A `UsageError` says that someone else decided first.
    if (over.aborted || error instanceof UsageError) return "withdrawn";
    throw error;
  }
}
