import type { SessionState } from "../../core/session.ts";

export const EXIT_CODES: Record<SessionState, number> = {
  running: 0,
  completed: 0,
  failed: 1,
  waiting: 3,
  paused: 3,
  cancelled: 130,
};
export const USAGE_EXIT_CODE = 2;
