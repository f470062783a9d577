import type { StoredPlan } from "../../../core/host/store/plans.ts";
import type { PlannedCall } from "../../../core/plan.ts";
import { summaryOf } from "../calls/describe.ts";
import { digestOf, identityOf } from "../live/identity.ts";
import { walk } from "./walk.ts";
import type { WalkScope } from "./walker.ts";

/** Walks a script, and lists what it is about to do. `requestOf` names the approval that a call already waits for. */
export async function makePlan(
  scope: WalkScope,
  requestOf: (identity: string) => string | undefined,
): Promise<StoredPlan> {
  const walked = await walk({ ...scope, isForPlan: true, readsRemotely: true });
  const listed = walked.calls.filter(({ entry }) => !entry);
  const calls = listed.map(({ name, args, firm, preview = "", previewLanguage, verdict }): PlannedCall => {
    const summary = summaryOf(name, scope.toolbox.tools.get(name)?.tool, args);
    return { tool: name, arguments: args, summary, firm, preview, previewLanguage, verdict };
  });
  const offers = listed.map((call) => ({ call: identityOf(call), seal: call.firm ? call.seal : undefined }));
  const reason = walked.incomplete && `The walk stopped early: ${walked.incomplete}.`;
  const id = Buffer.from(digestOf([calls, offers, reason]), "base64url")
    .toString("hex")
    .slice(0, 12);
  return {
    plan: { id, complete: reason === undefined, ...(reason && { reason }), calls },
    offers: offers.map((offer) => ({ ...offer, request: requestOf(offer.call) })),
  };
}
