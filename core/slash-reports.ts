import type { ProviderMetadata, SessionEvent } from "./events.ts";
import { type Changes, type DiffOptions, renderChanges } from "./changes.ts";
import { formatCost, formatUsage } from "./format.ts";
import { type McpStatus, renderServers } from "./mcp-status.ts";
import type { SessionState } from "./session.ts";
import { type CommandInfo, type ReportName, usageOf, wordsOf, wrongUse } from "./slash.ts";
import { table } from "./table.ts";
import { formatCount, oneLine, plural } from "./text.ts";
import { renderTools, type ToolListing } from "./tool-listing.ts";
import type { Usage } from "./usage.ts";

const LISTED_FILES = 200;
const LISTED_STEPS = 20;

/** Where a session's commands run. */
export interface SandboxInfo {
  /** Its name at its provider. */
  id: string;
  provider: string;
  /** The next command wakes one that is `stopped`, and replaces one that is `missing`. */
  state: "running" | "stopped" | "missing" | "unknown";
  /** One for each port that listens in it. */
  links: { port: number; url: string }[];
}

/** Rows of a session's status. */
export function sandboxRows(sandbox: SandboxInfo | null | undefined): [label: string, text: string][] {
  if (!sandbox) return [];
  const links = sandbox.links.map(({ port, url }): [string, string] => [`Port ${port}`, url]);
  return [["Sandbox", `${sandbox.id}  ${sandbox.provider}, ${sandbox.state}`], ...links];
}

export interface SessionFacts {
  workspace: string;
  provider?: string;
  model?: string;
  /** Absent until the first prompt. */
  session?: {
    sessionId: string;
    title: string;
    state: SessionState;
    turns: number;
    totalUsage: Usage;
    processes: { id: string; status: string; command: string; urls: string[] }[];
    sandbox?: SandboxInfo | null;
    uiUrl?: string | null;
  };
}

/** What the read-only commands look at. A client supplies it for a person, and the host for the model. */
export interface SessionView {
  commands(): Promise<CommandInfo[]>;
  facts(): Promise<SessionFacts>;
  events(): AsyncIterable<SessionEvent> | Iterable<SessionEvent>;
  files(pattern: string): Promise<string[]>;
  tools(): Promise<ToolListing>;
  /** Undefined before the first prompt. */
  changes(options: DiffOptions): Promise<Changes | undefined>;
  servers(): Promise<McpStatus>;
}

export const REPORTS: Record<ReportName, (argument: string, view: SessionView) => Promise<string>> = {
  help: async (_, view) =>
    table((await view.commands()).map((command) => [oneLine(usageOf(command), 40), oneLine(command.description, 70)])),
  mcp: async (_, view) => renderServers(await view.servers()),
  status: async (_, view) => renderStatus(await view.facts()),
  cost: (_, view) => renderCost(view),

  async diff(argument, view) {
    if (!/^([1-9]\d*|session|all|turn|)$/i.test(argument)) throw wrongUse("diff");
    const turn = /^(session|all)$/i.test(argument) ? undefined : Number(argument) || "last";
    const changes = await view.changes({ turn });
    if (!changes) return "Nothing has run yet.";
    const isEmpty = turn === "last" && changes.files.length === 0;
    return renderChanges(changes) + (isEmpty ? "\nFor all turns, use /diff session." : "");
  },

  async files(argument, view) {
    const isGlob = /[*?[{]/.test(argument);
    const paths = await view.files(isGlob ? argument : `${argument.replace(/\/$/, "") || "."}/**`);
    if (paths.length === 0) return argument ? `No files match ${oneLine(argument)}.` : "The workspace has no files.";
    const rest = paths.length - LISTED_FILES;
    const end = rest > 0 ? `… and ${plural(rest, "more file")}. Narrow it: /files GLOB` : plural(paths.length, "file");
    return [...paths.slice(0, LISTED_FILES), end].join("\n");
  },

  async tools(argument, view) {
    const words = wordsOf(argument);
    const [name, ...others] = words.filter((word) => word !== "--all");
    if (others.length > 0 || name?.startsWith("--")) throw wrongUse("tools");
    return renderTools(await view.tools(), { name, all: words.includes("--all") });
  },
};

function renderStatus({ workspace, provider, model, session }: SessionFacts): string {
  const facts = {
    Session: session ? `${session.sessionId}  ${session.title}` : "starts with the first prompt",
    State: session && `${session.state}, ${plural(session.turns, "turn")}`,
    Workspace: workspace,
    Model: model && provider ? `${model} (${provider})` : (model ?? provider),
    Usage: session && formatUsage(session.totalUsage),
    "Web UI": session?.uiUrl,
  };
  return table([
    ...Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : [])),
    ...sandboxRows(session?.sandbox),
    ...(session?.processes ?? []).map(({ id, status, command, urls }) => [
      "Process",
      [id, status, oneLine(command, 80), ...urls].join("  "),
    ]),
  ]);
}

async function renderCost(view: SessionView): Promise<string> {
  const steps: ProviderMetadata[] = [];
  for await (const event of view.events()) if (event.type === "provider_metadata") steps.push(event);
  const { session } = await view.facts();
  if (!session || steps.length + session.totalUsage.steps === 0) return "No model has been called yet.";
  const row = (label: string, model: string, usage: Omit<Usage, "steps">): string[] => [
    label,
    model,
    ...[usage.inputTokens, usage.cacheReadTokens, usage.cacheWriteTokens, usage.outputTokens].map(formatCount),
    formatCost(usage.cost),
  ];
  const first = Math.max(0, steps.length - LISTED_STEPS);
  const rows = steps
    .slice(first)
    .map(({ purpose, model, tokens, cost }, index) =>
      row(`${first + index + 1}`, purpose === "reply" ? model : `${model} (${purpose})`, { ...tokens, cost }),
    );
  const heading = ["Call", "Model", "Input", "Cache read", "Cache write", "Output", "Cost"];
  return table([heading, ...rows, row("All", "with subagents", session.totalUsage)], 2);
}
