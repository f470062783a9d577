import { isJsonObject, type Json } from "./json.ts";
import { formatCount } from "./text.ts";

/** How to highlight what a person is asked to approve. */
export type PreviewLanguage = "diff" | "bash" | "sql" | "python";

/** What a script is about to do, as a walk foresaw it. */
export interface Plan {
  /** Made from the content, so another plan has another id. */
  id: string;
  /** False if the walk stopped before the script's end. The script may then do more than is listed, and asks for it. */
  complete: boolean;
  /** Why it is not complete. */
  reason?: string;
  /** Every effect, and every other call that needs approval or is denied, in the order of asking. */
  calls: PlannedCall[];
}

export interface PlannedCall {
  tool: string;
  /** Whole. In a call that is not firm, ‹…› stands for what is not known yet. */
  arguments: Json;
  summary: string;
  /** False if it depends on a result that is not known yet. Approving the plan does not cover it, and it asks later. */
  firm: boolean;
  /** The whole command, request or diff. */
  preview: string;
  previewLanguage?: PreviewLanguage;
  /** What becomes of it if the plan is not approved. `allow` includes what an earlier plan granted. */
  verdict: "ask" | "allow" | "deny";
}

/** A call as a person is asked about it. */
export type ShownCall = Pick<PlannedCall, "tool" | "arguments" | "preview" | "previewLanguage">;

/** Each argument that the preview does not show, as `name: value`. A diff says all that a file change does. */
export function unseenArguments({ arguments: args, preview, previewLanguage }: ShownCall): string[] {
  if (previewLanguage === "diff" || !isJsonObject(args) || preview.startsWith(JSON.stringify(args, null, 2))) return [];
  return Object.entries(args)
    .filter(([, value]) => typeof value !== "string" || !preview.includes(value))
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
}

/** What a pending approval says of its plan. */
export interface PlanSummary extends Pick<Plan, "id" | "complete"> {
  /** The firm calls that are not denied, by tool, the most frequent first. */
  counts: { tool: string; count: number }[];
  /** Calls that are not firm. */
  later: number;
  denied: number;
}

export function summarizePlan({ id, complete, calls }: Plan): PlanSummary {
  const open = calls.filter(({ verdict }) => verdict !== "deny");
  const counts = countByTool(open.filter(({ firm }) => firm));
  return { id, complete, counts, later: open.filter(({ firm }) => !firm).length, denied: calls.length - open.length };
}

export function countByTool(calls: Iterable<{ tool: string }>): PlanSummary["counts"] {
  const counts = new Map<string, number>();
  for (const { tool } of calls) counts.set(tool, (counts.get(tool) ?? 0) + 1);
  return [...counts].map(([tool, count]) => ({ tool, count })).sort((a, b) => b.count - a.count);
}

const NOUNS = new Map([
  ["edit_file", "edit"],
  ["write_file", "write"],
  ["shell", "command"],
  ["web_fetch", "request"],
  ["move", "move"],
  ["remove", "removal"],
  ["mkdir", "folder"],
  ["subagent", "subagent"],
]);

/** `212 edits, 3 commands, 2 × billing.refund` */
export function describeCounts(counts: PlanSummary["counts"]): string {
  return counts
    .map(({ tool, count }) => {
      const noun = NOUNS.get(tool);
      return `${formatCount(count)} ${noun ? noun + (count === 1 ? "" : "s") : `× ${tool}`}`;
    })
    .join(", ");
}

/** What a person saw when they approved a call. The call is released only while all of it still holds. A stored format. */
export interface Seal {
  /** A digest of the tool's definition, the arguments, and the command, paths or host that they came to. */
  call: string;
  /** For a file change: digests of the contents that its diff may have been made from. */
  contents?: string[];
}

/** A person's answer to one call of a plan, ahead of the call. Without a seal, it was struck out. A stored format. */
export interface Grant {
  /** The call's `identity`. A script has only one call with it, so a grant cannot be used twice. */
  call: string;
  seal?: Seal;
}

export interface PlanApproval {
  plan: string;
  by: string;
  grants: Grant[];
}
