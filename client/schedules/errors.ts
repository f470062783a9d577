import { UsageError } from "../../core/errors.ts";

export class ScheduleNotFound extends UsageError {
  override name = "ScheduleNotFound";
}

/** The job starts no run until its repair has ended. */
export class RepairOpen extends UsageError {
  override name = "RepairOpen";
}
