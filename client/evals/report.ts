import { formatCost, formatDuration, formatRate } from "../../core/format.ts";
import { formatCount, oneLine } from "../../core/text.ts";
import type { Scorecard, TaskRow } from "./scorecard.ts";

const MEASURES: [label: string, show: (scorecard: Scorecard) => string][] = [
  ["Model", ({ model }) => model ?? "none replied"],
  ["Tasks", ({ tasks }) => String(tasks)],
  ["Tool correctness", ({ toolCorrectness }) => formatRate(toolCorrectness)],
  ["Argument correctness", ({ argumentCorrectness }) => formatRate(argumentCorrectness)],
  ["Task completion", ({ taskCompletion }) => formatRate(taskCompletion)],
  ["Faults recovered", ({ faultsRecovered, faultsInjected }) => `${faultsRecovered} of ${faultsInjected}`],
  ["Extra calls", ({ extraCalls }) => String(extraCalls)],
  ["Average steps", ({ averageSteps }) => averageSteps.toFixed(2)],
  ["Tokens", ({ tokens }) => formatCount(tokens)],
  ["Cost", ({ cost }) => formatCost(cost)],
  ["Time", ({ durationMs }) => formatDuration(durationMs)],
];

function describeMiss(row: TaskRow, side: string): string {
  const list = (calls: { tool: string; args?: unknown }[]): string =>
    oneLine(calls.map(({ tool, args }) => `${tool}(${JSON.stringify(args) ?? ""})`).join(", ") || "none", 300);
  const lines = [`✗ ${oneLine(row.id)} (${side ? `${side}, ` : ""}session ${row.sessionId})`];
  if (row.problem) lines.push(oneLine(row.problem, 300));
  else if (!row.completed)
    lines.push(`expected: ${oneLine(String(row.expected.answer))}`, `answered: ${oneLine(row.text)}`);
  if (row.toolCorrectness < 1 || (row.argumentCorrectness ?? 1) < 1)
    lines.push(`expected calls: ${list(row.expected.calls)}`, `made calls:     ${list(row.calls)}`);
  return lines.join("\n    ");
}

/** The tasks that missed, then a table with a column for each scorecard, under its title. */
export function renderScorecards(columns: [title: string, scorecard: Scorecard][]): string {
  const misses = columns.flatMap(([title, { rows }]) =>
    rows.filter((row) => !row.passed).map((row) => describeMiss(row, title.toLowerCase())),
  );
  const cells = [
    ["", ...columns.map(([title]) => title)],
    ...MEASURES.map(([label, show]) => [label, ...columns.map(([, scorecard]) => show(scorecard))]),
  ];
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]!.length)) + 3;
  const table = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join("")
      .trimEnd(),
  );
  return [misses.join("\n"), table.filter(Boolean).join("\n")].filter(Boolean).join("\n\n");
}
