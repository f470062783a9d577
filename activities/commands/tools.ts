import { estimateTokens } from "../../core/text.ts";
import type { ListedTool, ToolListing } from "../../core/tool-listing.ts";
import { toolName } from "../../core/tools.ts";
import { directName } from "../engine/toolbox/exposure.ts";
import { divideFunctions, modelTools } from "../engine/toolbox/model-tools.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";

export function listTools(toolbox: Toolbox): ToolListing {
  const { dialect, surface, tools, missing } = toolbox;
  const inPrompt = new Set(divideFunctions(toolbox).shown.map(toolName));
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
          tokens: estimateTokens(stub),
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
