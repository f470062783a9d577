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
