import { oneLine, plural } from "../../text.ts";

const SHOWN_FILES = 200;

export interface RewindRequest {
  /** How many turns to take back. Default: 1. */
  turns?: number;
  /** Takes back the last rewind instead. */
  undo?: boolean;
  /** Only returns the plan. */
  dryRun?: boolean;
  /** The `step` of a plan that a person agreed to. The rewind is refused if the session has moved on since. */
  step?: number;
}

export interface FileChange {
  /** Relative to the workspace. */
  path: string;
  /** What the rewind does to it. */
  action: "create" | "restore" | "delete";
}

/** What a rewind will do, or has done. */
export interface RewindPlan {
  sessionId: string;
  step: number;
  /** The number of the session's last turn, before and after. */
  fromTurn: number;
  toTurn: number;
  files: FileChange[];
  /** What it cannot take back, each with the reason. */
  kept: string[];
  applied: boolean;
}

export function describeRewind({ sessionId, fromTurn, toTurn, files, kept }: RewindPlan): string[] {
  return [
    `${sessionId}: from turn ${fromTurn} to ${toTurn === 0 ? "its start" : `the end of turn ${toTurn}`}, changing ${plural(files.length, "file")}.`,
    ...files.slice(0, SHOWN_FILES).map(({ action, path }) => `  ${action.padEnd(7)}  ${oneLine(path, 300)}`),
    ...(files.length > SHOWN_FILES ? [`  and ${files.length - SHOWN_FILES} more, which --dry-run --json lists`] : []),
    ...(kept.length > 0 ? ["It cannot take back:", ...kept.map((text) => `  ${oneLine(text, 300)}`)] : []),
  ];
}
