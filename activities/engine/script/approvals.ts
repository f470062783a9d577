// A call that policy wants a person's word on: it has a grant, or --yes covers it, or it asks.
import type { Decision } from "../../../core/events.ts";
import type { Seal } from "../../../core/plan.ts";
import type { Request } from "../../../core/session.ts";
import { clip } from "../../../core/text.ts";
import { abridge } from "../calls/describe.ts";
import type { Admitted } from "../calls/gate.ts";
import { previewOf, sealOf, sealOfCall } from "../calls/seal.ts";
import { type Call, identityOf } from "../live/identity.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";

const MAX_PREVIEW_LENGTH = 20_000;

export function requestOf(
  { step, run }: SliceDraft,
  call: Call,
): Pick<Request, "id" | "sessionId" | "callId" | "tool" | "arguments"> {
  const id = callIdOf(run, call.id);
  return { id, sessionId: step.session.id, callId: id, tool: call.name, arguments: abridge(call.args) };
}

function announce(
  { step, run }: SliceDraft,
  call: Call,
  decision: Omit<Decision, "type" | "requestId" | "tool">,
): void {
  step.emit({ type: "decision", requestId: callIdOf(run, call.id), tool: call.name, ...decision });
}

export function isStruckOut(draft: SliceDraft, call: Call): boolean {
  const { grants } = draft.live;
  const grant = grants.size > 0 ? grants.get(identityOf(call)) : undefined;
  if (!grant || grant.seal) return false;
  announce(draft, call, { approved: false, by: grant.by, plan: grant.plan });
  return true;
}

/** The word that a call has been given ahead of time, if any. A seal limits it to what was shown. */
export function standingApproval(draft: SliceDraft, call: Call, admitted: Admitted): { seal?: Seal } | undefined {
  const { turn } = draft.step;
  if (turn.yes && !admitted.tool.asksDespiteYes) {
    announce(draft, call, { approved: true, by: turn.yesBy ?? "--yes", yes: true });
    return {};
  }
  const grant = draft.live.grants.get(identityOf(call));
  if (grant?.seal?.call !== sealOfCall(admitted)) return undefined;
  announce(draft, call, { approved: true, by: grant.by, plan: grant.plan });
  return { seal: grant.seal };
}

/** `isRepeat` says that the call was approved before, and what was shown then no longer holds. */
export async function requestApproval(
  draft: SliceDraft,
  call: Call,
  admitted: Admitted,
  isRepeat = false,
): Promise<void> {
  const { step, run, toolbox } = draft;
  const { context } = toolbox;
  const timeout = context.settings.policy.approval_timeout_seconds;
  const expiresAt = timeout === undefined ? undefined : Date.now() + timeout * 1000;
  const about = requestOf(draft, call);
  // A new id, so that a late answer to the first request cannot approve the second.
  const id = isRepeat ? `${about.id}-${step.number}` : about.id;
  // Sealed before the preview is made: if the file changes in between, the call asks again.
  draft.park(call, { kind: "approval", since: Date.now(), expiresAt, request: id, seal: sealOf(admitted, context) });
  const { preview, previewLanguage } = await previewOf(admitted, context);
  const isCut = preview.length > MAX_PREVIEW_LENGTH || about.arguments !== call.args;
  step.changes.requests.push({
    ...about,
    id,
    kind: "approval",
    preview: clip(preview, MAX_PREVIEW_LENGTH),
    previewLanguage,
    ...(isCut && { shortened: step.put({ arguments: call.args, preview }) }),
    ...(run.isProcess && { hasNoPlan: true }),
    rules: admitted.ask?.rules ?? [],
    serverRule: admitted.ask?.serverRule,
    expiresAt,
  });
  run.isPlanDue = true;
}
