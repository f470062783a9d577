import { UsageError } from "../../core/errors.ts";
import { DURATION_HINT, readDuration } from "../../core/format.ts";
import { oneLine } from "../../core/text.ts";

/** Give `every`, `cron` or `onDemand`. */
export interface TimingOptions {
  /** An interval, such as `30s`, `10m`, `6h` or `1d`. */
  every?: string;
  /** Times in cron's notation, such as `0 9 * * MON-FRI`. */
  cron?: string;
  /** For `cron`. Default: this machine's. */
  timezone?: string;
  /** It runs only when it is started by name. */
  onDemand?: boolean;
}

export interface Timing {
  /** How listings put it. */
  when: string;
  /** How Temporal takes it. */
  spec: { intervals?: { every: number }[]; cronExpressions?: string[]; timezone?: string };
  isOnDemand?: true;
}

export function timingOf({ every, cron, timezone, onDemand }: TimingOptions): Timing {
  if (onDemand) {
    if ((every ?? cron ?? timezone) !== undefined) throw new UsageError("A job on demand takes no times. Give one.");
    return { when: "on demand", spec: {}, isOnDemand: true };
  }
  if (every !== undefined) {
    if ((cron ?? timezone) !== undefined) throw new UsageError("An interval takes no cron and no time zone. Give one.");
    const ms = readDuration(every);
    if (ms === undefined) throw new UsageError(`"${oneLine(every)}" is no interval. ${DURATION_HINT}`);
    if (ms < 1000) throw new UsageError("--every is at least 1s. Give a longer time.");
    return { when: `every ${every.trim()}`, spec: { intervals: [{ every: Math.round(ms / 1000) * 1000 }] } };
  }
  if (!cron?.trim()) throw new UsageError('Say when it runs: --every 10m, --cron "0 9 * * MON-FRI", or --on-demand.');
  if (/^\s*(CRON_)?TZ=/.test(cron)) throw new UsageError("Give the time zone with --timezone, and not in --cron.");
  const zone = timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const expression = cron.trim().replace(/\s+/g, " ");
  return { when: `${expression} (${zone})`, spec: { cronExpressions: forTemporal(expression), timezone: zone } };
}

/** With both a day of the month and a day of the week, cron fires on either, and Temporal only on a day that is both. */
function forTemporal(expression: string): string[] {
  const fields = expression.split(" ");
  const dayFields = [2, 4];
  const hasBothDays = fields.length === 5 && dayFields.every((index) => /^[^*?]/.test(fields[index] ?? ""));
  return hasBothDays ? dayFields.map((index) => fields.with(index, "*").join(" ")) : [expression];
}
