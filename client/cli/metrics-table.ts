import { formatBytes, formatCost, formatDuration } from "../../core/format.ts";
import { table } from "../../core/table.ts";
import type { Figures, Metrics } from "../index.ts";
import { formatCount, oneLine, plural } from "../../core/text.ts";

const COLUMNS: Record<string, (figures: Figures) => string> = {
  TOKENS: ({ tokens }) => formatCount(tokens),
  COST: ({ cost }) => (cost === null ? "unknown" : formatCost(cost)),
  PROVIDER: ({ providerMs }) => formatDuration(providerMs),
  TOOLS: ({ toolMs }) => formatDuration(toolMs),
  CALLS: ({ calls }) => formatCount(calls),
  REUSED: ({ reused }) => formatCount(reused),
  ERRORS: ({ errors }) => formatCount(errors),
  RETRIES: ({ retries }) => formatCount(retries),
  "KEPT OUT": ({ bytesKeptOut }) => formatBytes(bytesKeptOut),
};

/** A heading, a row for each step, and the total. */
export function metricsTable(metrics: Metrics): string[] {
  const columns = Object.entries(COLUMNS).filter(([name]) => name !== "REUSED" || metrics.reused > 0);
  const cells = (figures: Figures): string[] => columns.map(([, cell]) => cell(figures));
  const rows = [
    ["STEP", "TURN", ...columns.map(([name]) => name)],
    ...metrics.perStep.map((step, index) => {
      const what = step.kind === "reply" ? oneLine(step.model ?? "no reply", 40) : step.kind;
      const more = step.subagents > 0 ? ` + ${plural(step.subagents, "subagent")}` : "";
      return [`${index + 1} ${what}${more}`, String(step.turn), ...cells(step)];
    }),
    ["total", "", ...cells(metrics)],
  ];
  return table(rows, 1).split("\n");
}
