import { awaited } from "../../../core/settings/scripts.ts";
import { estimateTokens, plural, shorten, wellFormed } from "../../../core/text.ts";
import { type Brief, type FunctionDeclaration, toolName } from "../../../core/tools.ts";
import type { ModelTool } from "../../../core/transcript.ts";
import type { BriefDeclaration } from "../../../sandbox/brief.ts";
import type { AnyTool, Toolbox } from "./toolbox.ts";

const MAX_SOURCE_LIST_LENGTH = 1200;
const LOOK_UP: Brief = { note: "gives any function in full, with more options", omit: ["limit", "name", "signature"] };

/** The tool definitions that a new conversation is sent. */
export function modelTools(toolbox: Toolbox): ModelTool[] {
  const direct = [...toolbox.direct].map(([name, { description, input }]): ModelTool => ({
    name,
    description: wellFormed(description),
    input,
  }));
  if (!toolbox.context.settings.scripts) return direct;
  const input = { type: "object", properties: { code: { type: "string" } }, required: ["code"] };
  return [
    { name: toolbox.dialect.toolName, description: codeToolDescription(toolbox), input, takesSource: true },
    ...direct,
  ];
}

export function codeToolDescription(toolbox: Toolbox): string {
  const { dialect, context } = toolbox;
  const division = divideFunctions(toolbox);
  const parts = [
    `${dialect.instructions(context.settings.imports)}\n${longRunning(toolbox)}`,
    declarations(toolbox, division),
  ];
  if (division.searchable.length > 0) parts.push(describeSearchable(toolbox, division.searchable));
  return wellFormed(parts.filter(Boolean).join("\n\n"));
}

/** Shorter than stubs, since every conversation pays for it and few need it. */
function longRunning({ tools, language }: Toolbox): string {
  const args = language === "typescript" ? "{name, timeout: seconds}" : "name=…, timeout=seconds";
  const events = tools.has("wait_for_event") ? ` wait_for_event(${args}) gives a webhook's JSON.` : "";
  return `For an endless loop, ${awaited(language, "continue_with(state)")} restarts the script with state as input.${events}`;
}

/** How the prompt tells of each function. The last two kinds need `search_tools`, which gives their stubs. */
interface Division {
  full: FunctionDeclaration[];
  brief: BriefDeclaration[];
  /** Past the budget, those that are not built in. The prompt only counts them. */
  searchable: FunctionDeclaration[];
}

export function divideFunctions({ surface, tools, dialect, context }: Toolbox): Division {
  const toolOf = (declared: FunctionDeclaration): AnyTool => tools.get(toolName(declared))!.tool;
  const listed = surface.functions.filter((declared) => !declared.intrinsic && !toolOf(declared).unlisted);
  const search = surface.functions.find((declared) => toolName(declared) === "search_tools");
  if (!search) return { full: listed, brief: [], searchable: [] };

  const full: FunctionDeclaration[] = [];
  const brief: BriefDeclaration[] = [];
  for (const declared of listed) {
    const short = dialect.briefs && toolOf(declared).brief;
    if (short) brief.push({ ...declared, brief: short });
    else full.push(declared);
  }
  const isBuiltIn = (declared: FunctionDeclaration): boolean => toolOf(declared).source === "built-in";
  const searchable = full.filter((declared) => !isBuiltIn(declared));
  const whole = { full, brief: brief.length > 0 ? [{ ...search, brief: LOOK_UP }, ...brief] : [], searchable: [] };
  const fits = (): boolean =>
    estimateTokens(declarations({ dialect, surface }, whole)) <= context.settings.stub_token_budget;
  return searchable.length === 0 || fits() ? whole : { full: [...full.filter(isBuiltIn), search], brief, searchable };
}

function declarations({ dialect, surface }: Pick<Toolbox, "dialect" | "surface">, { full, brief }: Division): string {
  return [dialect.briefs?.(brief, surface.functions), dialect.stubs(full, surface.functions)]
    .filter(Boolean)
    .join("\n\n");
}

function describeSearchable({ tools }: Toolbox, functions: FunctionDeclaration[]): string {
  const counts = new Map<string, number>();
  for (const declared of functions) {
    const source = tools.get(toolName(declared))?.tool.source ?? "";
    counts.set(source, (counts.get(source) ?? 0) + 1);
  }
  const sources = [...counts].map(([source, count]) => `${source} (${count})`).join(", ");
  return `${plural(functions.length, "more function")} can be called once search_tools has shown you their signatures. From: ${shorten(sources, MAX_SOURCE_LIST_LENGTH)}`;
}
