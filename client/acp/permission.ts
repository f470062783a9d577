import { type AgentContext, methods, type PermissionOption, type ToolCall } from "@agentclientprotocol/sdk";
import { UsageError } from "../../core/errors.ts";
import { waitFor } from "../../core/host/store/changes.ts";
import type { PendingRequest } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Perdure } from "../client.ts";
import { findSession } from "../sessions.ts";
import { kindOf, shown } from "./updates.ts";

export type Approval = Extract<PendingRequest, { kind: "approval" }>;

export interface Asking {
  perdure: Perdure;
  editor: AgentContext;
  /** The id that the editor knows the conversation by. */
  threadId: string;
  sessionId: string;
  signal: AbortSignal;
}

export function callOf({ callId, tool, arguments: args, preview }: Approval): ToolCall {
  const isDiff = /^@@ /m.test(preview);
  const subject = isDiff ? ((args as { path?: string }).path ?? "") : preview;
  const content = [shown(preview, isDiff ? "diff" : "")];
  return { toolCallId: callId, title: oneLine(`${tool}: ${subject}`), kind: kindOf(tool), rawInput: args, content };
}

function optionsOf({ rules }: Approval): PermissionOption[] {
  const option = (kind: PermissionOption["kind"], name: string): PermissionOption => ({ optionId: kind, kind, name });
  const always = option("allow_always", `Allow ${rules.join(", ")} for this session`);
  return [option("allow_once", "Allow"), ...(rules.length > 0 ? [always] : []), option("reject_once", "Deny")];
}

/** Puts an approval to the editor, and records the decision. */
export async function askPermission(
  asking: Asking,
  approval: Approval,
): Promise<"allowed" | "denied" | "withdrawn" | "cancelled"> {
  const { perdure, editor, threadId, sessionId, signal } = asking;
  const { store } = perdure.backend;
  const session = await findSession(store, sessionId);
  const over = new AbortController();
  const end = (): void => over.abort();
  signal.addEventListener("abort", end);
  // It can be settled from anywhere, or expire, while the editor shows it.
  const isGone = async (): Promise<boolean> => (await store.requests.pending(session, 1))[0]?.id !== approval.id;
  const watching = waitFor(store, sessionId, isGone, over.signal).then(end, end);
  try {
    if (signal.aborted) return "withdrawn";
    const { outcome } = await editor.request(
      methods.client.session.requestPermission,
      { sessionId: threadId, toolCall: callOf(approval), options: optionsOf(approval) },
      { cancellationSignal: over.signal, stopWaitingOnCancel: true },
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
    if (over.signal.aborted || error instanceof UsageError) return "withdrawn";
    throw error;
  } finally {
    signal.removeEventListener("abort", end);
    end();
    await watching;
  }
}
