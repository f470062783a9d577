import { oneLine, plural } from "../../text.ts";

const SHOWN_FILES = 200;

export interface RewindRequest {
  /** How many turns to take back. Default: 1. */
  turns?: number;
  /** Takes back a rewind instead: the one with this `number`, or the latest that still stands. */
  undo?: boolean | number;
  /** Also takes back files that someone else has changed since, and those that may be the only copy of something. */
  force?: boolean;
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
  /** Counts the session's rewinds and undos, from 1. Give it as `undo` to take this one back. */
  number: number;
  step: number;
  /** The number of the session's last turn, before and after. */
  fromTurn: number;
  toTurn: number;
  files: FileChange[];
  /** What it cannot take back, each with the reason. */
  kept: string[];
  applied: boolean;
}

/** What a rewind, or its undo, leaves in the session's log. `turnAfterRewind` reads these words. */
export function rewindNotice({ sessionId, number, toTurn }: RewindPlan, isUndo: boolean): string {
  const place = toTurn === 0 ? "its start" : `the end of turn ${toTurn}`;
  return `${isUndo ? "Undid a rewind" : "Rewound"}: the conversation goes on from ${place}. To take this back: perdure rewind ${sessionId} --undo ${number}`;
}

/** For a plan that was applied, the last line says how to take it back. */
export function describeRewind({ sessionId, number, fromTurn, toTurn, files, kept, applied }: RewindPlan): string[] {
  const done = `Done. What this overwrote or deleted is kept until the session is deleted. To get it back: perdure rewind ${sessionId} --undo ${number}`;
  return [
    `${sessionId}: from turn ${fromTurn} to ${toTurn === 0 ? "its start" : `the end of turn ${toTurn}`}, changing ${plural(files.length, "file")}.`,
    ...files.slice(0, SHOWN_FILES).map(({ action, path }) => `  ${action.padEnd(7)}  ${oneLine(path, 300)}`),
    ...(files.length > SHOWN_FILES ? [`  and ${files.length - SHOWN_FILES} more, which --dry-run --json lists`] : []),
    ...(kept.length > 0 ? ["It cannot take back:", ...kept.map((text) => `  ${oneLine(text, 300)}`)] : []),
    ...(applied ? [done] : []),
  ];
}
