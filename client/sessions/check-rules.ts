import { UnavailableError, UsageError } from "../../core/errors.ts";
import { doubtfulRules, type ListedRule, whyUnfit } from "../../core/policy/fit.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { Backend } from "./backend.ts";
import { callNewHost, type NewHost } from "./host.ts";

/** Refuses a rule that can never fit, unless the session has it already in its `stored` settings. */
export async function checkRules(backend: Backend, host: NewHost, stored?: Settings): Promise<void> {
  const isNew = ({ list, text }: ListedRule): boolean => !stored?.policy[list].includes(text);
  if (!doubtfulRules(host.settings.policy).some(isNew)) return;
  const unfit = await callNewHost<ListedRule[]>(backend, host, "unfit-rules").catch((error: unknown) => {
    // Work may be queued for a worker that is away. It treats such a rule as it does in a stored session.
    if (error instanceof UnavailableError) return [];
    throw error;
  });
  const rule = unfit.find(isNew);
  if (rule) throw new UsageError(whyUnfit(rule));
}
