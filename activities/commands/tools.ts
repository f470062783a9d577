import { z } from "zod";
import { estimateTokens } from "../../core/text.ts";
import type { ListedTool, ToolListing, ToolSearch } from "../../core/tool-listing.ts";
import { toolName } from "../../core/tools.ts";
import { searchFunctions } from "../engine/script/functions/search-tools.ts";
import type { HostCommand } from "../engine/step/host-command.ts";
import { directName } from "../engine/toolbox/exposure.ts";
import { codeToolDescription, divideFunctions, modelTools } from "../engine/toolbox/model-tools.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";

export function listTools(toolbox: Toolbox): ToolListing {
  const { dialect, surface, tools, missing } = toolbox;
  const { full, brief } = divideFunctions(toolbox);
  const inPrompt = new Set([...brief, ...full].map(toolName));
  const lines = new Map(brief.map((each) => [toolName(each), dialect.briefs!([each], surface.functions)]));
  const declared = new Map(surface.functions.map((declaration) => [toolName(declaration), declaration]));
  const listed = [...tools]
    .filter(([, { tool }]) => !tool.intrinsic && !tool.internal)
    .map(([name, { tool, direct }]): ListedTool => {
      const { source, description, effects, recovery, timeoutMs, attempts, input, output } = tool;
      const declaration = declared.get(name);
      const stub = declaration ? dialect.stubs([declaration], surface.functions) : "";
      const definition = { name: directName(tool), description, input };
      return {
        name,
        originalName: tool.path.at(-1) ?? name,
        source,
        description,
        effects,
        recovery,
        timeoutMs,
        attempts,
        input,
        output,
        direct: direct
          ? { name: definition.name, why: direct, tokens: estimateTokens(JSON.stringify(definition)) }
          : undefined,
        nested: declaration && {
          name: dialect.callName(declaration, surface.functions),
          stub,
          tokens: estimateTokens(lines.get(name) ?? stub),
          inPrompt: inPrompt.has(name),
        },
      };
    });
  const code = modelTools(toolbox).find((tool) => tool.takesSource);
  const codeTool = code && { name: code.name, description: code.description, tokens: estimateTokens(code.description) };
  return {
    codeTool,
    tools: listed,
    missing: missing.map(({ name, reason, optional }) => ({ name, reason, optional })),
  };
}

const search = z.object({ query: z.string(), limit: z.int().optional() });

export const searchTools: HostCommand = async (args, host): Promise<ToolSearch> => {
  const { query, limit } = search.parse(args);
  const toolbox = await host.toolbox();
  const { surface, dialect } = toolbox;
  const isOverview = query.trim() === "";
  const shown = isOverview && divideFunctions(toolbox);
  const found = shown ? [...shown.brief, ...shown.full] : await searchFunctions(surface, query, limit);
  return {
    names: found.map((declared) => dialect.callName(declared, surface.functions)),
    text: isOverview ? codeToolDescription(toolbox) : dialect.stubs(found, surface.functions),
    broken: toolbox.missing.filter(({ broken }) => broken).map(({ name, reason }) => ({ name, reason })),
  };
};
