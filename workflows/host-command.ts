import type { Hash } from "../core/json.ts";
import { activities } from "./activities.ts";

/** Carries a client's request to the host that has the session's files. */
export function hostCommand(request: Hash, summary: string): Promise<Hash> {
  return activities(summary).runHostCommand(request);
}
