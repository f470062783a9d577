import { awaited } from "../../../core/settings/scripts.ts";
import { estimateTokens, plural, shorten, wellFormed } from "../../../core/text.ts";
import { type FunctionDeclaration, toolName } from "../../../core/tools.ts";
import type { ModelTool } from "../../../core/transcript.ts";
import type { Toolbox } from "./toolbox.ts";

const MAX_SOURCE_LIST_LENGTH = 1200;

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
  const { dialect, surface, context } = toolbox;
  const { shown, searchable } = divideFunctions(toolbox);
  const parts = [
    `${dialect.instructions(context.settings.imports)}\n${longRunning(toolbox)}`,
    dialect.stubs(shown, surface.functions),
  ];
  if (searchable.length > 0) parts.push(describeSearchable(toolbox, searchable));
  return wellFormed(parts.filter(Boolean).join("\n\n"));
}

/** Shorter than stubs, since every conversation pays for it and few need it. */
function longRunning({ tools, language }: Toolbox): string {
  const args = language === "typescript" ? "{name, timeout: seconds}" : "name=…, timeout=seconds";
  const events = tools.has("wait_for_event") ? ` wait_for_event(${args}) gives a webhook's JSON.` : "";
  return `For an endless loop, ${awaited(language, "continue_with(state)")} restarts the script with state as input.${events}`;
}

/** Past the budget, the model gets stubs for built-in functions only, and searches for the rest. */
export function divideFunctions({ surface, tools, dialect, context }: Toolbox): {
  shown: FunctionDeclaration[];
  searchable: FunctionDeclaration[];
} {
  const toolOf = (declared: FunctionDeclaration): { source: string; unlisted?: boolean } | undefined =>
    tools.get(toolName(declared))?.tool;
  const listed = surface.functions.filter((declared) => !declared.intrinsic && !toolOf(declared)?.unlisted);
  const searchable = listed.filter((declared) => toolOf(declared)?.source !== "built-in");
  const search = surface.functions.filter((declared) => toolName(declared) === "search_tools");
  const fits = (): boolean =>
    estimateTokens(dialect.stubs(listed, surface.functions)) <= context.settings.stub_token_budget;
  if (searchable.length === 0 || search.length === 0 || fits()) return { shown: listed, searchable: [] };
  return { shown: [...listed.filter((declared) => toolOf(declared)?.source === "built-in"), ...search], searchable };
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
