import type { Retry } from "./events.ts";
import { formatCount, oneLine, plural } from "./text.ts";
import { totalTokens, type Usage } from "./usage.ts";

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** An unknown price shows as unknown, never as zero. */
export function formatCost(cost: number | null): string {
  return cost === null ? "cost unknown" : `$${cost.toFixed(cost > 0 && cost < 1 ? 4 : 2)}`;
}

/** Rounded down, so that only a perfect score shows as 1.00. */
export function formatRate(share: number): string {
  return (Math.floor(share * 100 + 1e-9) / 100).toFixed(2);
}

export function formatUsage(usage: Usage): string {
  const { steps, cacheReadTokens: read, cacheWriteTokens: written, cost } = usage;
  const cache = read + written > 0 ? ` (cache: ${formatCount(read)} read, ${formatCount(written)} written)` : "";
  return `${plural(steps, "step")} · ${plural(totalTokens(usage), "token")}${cache} · ${formatCost(cost)}`;
}

export function formatRetry({ cause, attempt, nextAttemptAt, at }: Retry & { at: number }): string {
  const wait = nextAttemptAt - at >= 1000 ? ` in ${formatDuration(nextAttemptAt - at)}` : "";
  return `↻ ${oneLine(cause, 300)} · attempt ${attempt + 1}${wait}`;
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
export const DURATION_HINT = "Give a number and a unit, such as 90m, 12h, 30d or 4w.";

/** In milliseconds. Undefined if the text is no duration. */
export function readDuration(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([smhdw])$/.exec(text.trim().toLowerCase()) ?? [];
  return UNIT_MS[unit] && Number(amount) * UNIT_MS[unit];
}

export function describeCall(call: { name: string; args: unknown } | undefined): string {
  return call ? `${call.name}(${oneLine(JSON.stringify(call.args), 200)})` : "no call";
}
