import { UsageError } from "./errors.ts";
import { oneLine } from "./text.ts";
import type { ToolDeclaration } from "./tools.ts";

export interface ListedTool extends Pick<
  ToolDeclaration,
  "source" | "description" | "effects" | "recovery" | "timeoutMs" | "attempts" | "input" | "output"
> {
  /** As rules and events name it: `mcp.my-server.get-sum`. */
  name: string;
  /** As its source names it: `get-sum`. */
  originalName: string;
  /** Set if it is sent to the model. */
  direct?: { name: string; why: string; tokens: number };
  /**
   * Set if scripts can call it. Without `inPrompt`, the model finds it by search, and pays nothing until then.
   * `tokens` counts its line, if it is shown in brief.
   */
  nested?: { name: string; stub: string; tokens: number; inPrompt: boolean };
}

/** A tool, server or extension that is not there. */
export interface MissingPart {
  name: string;
  reason: string;
  /** Set for a tool that is off until the setting `tools` names it. */
  optional?: boolean;
}

export interface ToolListing {
  /** Absent when scripts are off. */
  codeTool?: { name: string; description: string; tokens: number };
  tools: ListedTool[];
  missing: MissingPart[];
}

export interface ToolSearch {
  /** As scripts call them, the best match first. */
  names: string[];
  /** Their signatures, in the session's language. */
  text: string;
  /** Servers and extensions that could not be searched. */
  broken: MissingPart[];
}

const LARGE_STUB_TOKENS = 500;

/** The one rendering for every front end: the listing, one tool by any of its names, or `ptc` for the code tool. */
export function renderTools(
  listing: ToolListing,
  { name, all = false }: { name?: string; all?: boolean } = {},
): string {
  if (name === undefined) return renderListing(listing, all);
  if (name !== "ptc" && name !== listing.codeTool?.name) return findTools(listing, name).map(renderTool).join("\n\n");
  if (!listing.codeTool)
    throw new UsageError("Scripts are switched off, so there is no code tool. Set `scripts` to true.");
  return listing.codeTool.description;
}

export function findTools({ tools, missing }: ToolListing, name: string): ListedTool[] {
  const exact = tools.filter((tool) => [tool.name, tool.direct?.name, tool.nested?.name].includes(name));
  const found =
    exact.length > 0
      ? exact
      : tools.filter((tool) => [tool.originalName, tool.nested?.name.split(".").at(-1)].includes(name));
  if (found.length > 0) return found;
  const reason = missing.find((entry) => entry.name === name)?.reason;
  throw new UsageError(
    reason ? `${name} is not available: ${reason}` : `There is no tool "${oneLine(name)}". See the list of tools.`,
  );
}

function renderListing({ codeTool, tools, missing }: ToolListing, all: boolean): string {
  const width = Math.min(
    40,
    tools.reduce((widest, tool) => Math.max(widest, (tool.nested ?? tool).name.length), 14),
  );
  const row = (name: string, tokens: number, note: string): string =>
    `    ${name.padEnd(width)} ${`~${tokens}`.padStart(6)} tokens  ${note}`.trimEnd();
  const grouped = (lines: (tool: ListedTool) => string[]): string[] => {
    const sources = [...new Set(tools.map((tool) => tool.source))].sort(
      (a, b) => Number(b === "built-in") - Number(a === "built-in"),
    );
    return sources.flatMap((source) => {
      const rows = tools.filter((tool) => tool.source === source).flatMap(lines);
      return rows.length > 0 ? [`  ${source}`, ...rows] : [];
    });
  };
  const original = (tool: ListedTool, shown: string): string[] =>
    all && shown !== tool.name ? [`      original name: ${tool.name}`] : [];

  const direct = grouped((tool) =>
    tool.direct
      ? [row(tool.direct.name, tool.direct.tokens, `direct: ${tool.direct.why}`), ...original(tool, tool.direct.name)]
      : [],
  );
  const nested = grouped((tool) => {
    if (!tool.nested) return [];
    const { name, tokens, inPrompt, stub } = tool.nested;
    const notes = [
      tokens >= LARGE_STUB_TOKENS && "warning: a large stub",
      !inPrompt && (tool.source === "built-in" ? "not in the prompt" : "found by search_tools"),
    ].filter(Boolean);
    const note = notes.length > 0 ? `(${notes.join("; ")})` : all ? "" : oneLine(tool.description, 60);
    return [row(name, tokens, note), ...original(tool, name), ...(all ? [stub.replace(/^/gm, "      ")] : [])];
  });
  return [
    "Sent to the model",
    ...(codeTool
      ? [row(codeTool.name, codeTool.tokens, "runs scripts; its size includes the stubs below").slice(2)]
      : []),
    ...direct,
    ...(codeTool ? ["", `Callable from ${codeTool.name}`, ...nested] : []),
    ...(missing.length > 0 ? ["", "Not available", ...missing.map(({ name, reason }) => `  ${name}: ${reason}`)] : []),
  ].join("\n");
}

function renderTool({
  name,
  source,
  description,
  effects,
  recovery,
  timeoutMs,
  attempts,
  input,
  output,
  direct,
  nested,
}: ListedTool): string {
  return [
    `${name} (${source})`,
    description,
    `Effects: ${effects.join(", ") || "none"} · recovery: ${recovery} · time limit: ${timeoutMs ? `${timeoutMs / 1000} s` : "its own"} · attempts: ${attempts}`,
    direct && `Sent to the model as ${direct.name}: ${direct.why}`,
    nested && `Callable from scripts as ${nested.name} (~${nested.tokens} tokens):\n${nested.stub}`,
    `Input schema:\n${JSON.stringify(input, null, 2)}`,
    output !== undefined && `Output schema:\n${JSON.stringify(output, null, 2)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
