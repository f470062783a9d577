import { type } from "node:os";
import { join, relative } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { SCRATCH_VARIABLE } from "../../../core/host/paths.ts";
import { seesWorkspace } from "../../../core/policy/host-access.ts";
import { clip, formatCount } from "../../../core/text.ts";
import type { SessionContext } from "../tool.ts";
import { findFile, personalPlaces, type Place, projectPlaces, readGuidance } from "./guidance.ts";
import type { Toolbox } from "./toolbox.ts";

const MAX_GUIDE_LENGTH = 40_000;

/** With the code tool's description, the fixed prompt has a budget of 350 tokens, which `npm run bench` checks. */
const CRAFT = `Read code before you change it, follow its conventions, and change only what the task needs. Check your work \
by running it and its tests, and say what you could not check.
Never discard changes that you did not make. Commit, push or rewrite Git history only if the user or a skill asks.
Put temporary files in $${SCRATCH_VARIABLE}/.`;

export function systemPrompt(toolbox: Toolbox, warn: (text: string) => void): string {
  const { context, tools } = toolbox;
  const system = type() === "Darwin" ? "macOS" : type();
  const place = seesWorkspace(context) ? `Workspace: ${context.workspace} (${system}). ` : "";
  const opening = [
    "You are Perdure, an agent. Do the whole task, then answer briefly.",
    ...(["shell", "write_file", "edit_file"].some((name) => tools.has(name)) ? [CRAFT] : []),
    `${place}Today: ${todayOf(toolbox)}.`,
  ];
  return [opening.join("\n"), instructionsOf(toolbox), ...guides(context, warn)].filter(Boolean).join("\n\n");
}

/** The date where the user is, as YYYY-MM-DD, which is how Swedish writes it. */
export function todayOf({ context }: Toolbox): string {
  return new Date().toLocaleDateString("sv", { timeZone: context.settings.timezone });
}

/** What tools, extensions and the user add. */
export function instructionsOf({ tools, instructions, context }: Toolbox): string {
  const fromTools = [...tools].flatMap(([name, { tool }]): string[] => [
    ...(tool.promptSnippet ? [`${name}: ${tool.promptSnippet}`] : []),
    ...(tool.guidelines ?? []).map((guideline) => `- ${guideline}`),
  ]);
  return [fromTools.join("\n"), ...instructions, context.settings.system_prompt?.trim()].filter(Boolean).join("\n\n");
}

function guideIn(folder: string): string | undefined {
  return findFile(folder, "AGENTS.md") ?? findFile(folder, "CLAUDE.md");
}

/** The user's own instruction file, then the project's, with the one nearest to the workspace last. */
function guides(session: SessionContext, warn: (text: string) => void): string[] {
  const seen = new Set<string>();
  const quote = (path: string | undefined, place: Place): string[] => {
    if (path === undefined || seen.has(realPath(path))) return [];
    seen.add(realPath(path));
    const name = place.root === undefined ? path : relative(session.workspace, path);
    try {
      const text = readGuidance(path, "instruction file", place, session).trim();
      if (text.length > MAX_GUIDE_LENGTH) {
        const limit = formatCount(MAX_GUIDE_LENGTH);
        warn(`${name} is over ${limit} characters long, so the model is not shown its middle. Shorten it.`);
      }
      const owner = place.root === undefined ? "user" : name.startsWith("../") ? "repository" : "workspace";
      return text ? [`The ${owner}'s ${name}:\n\n${clip(text, MAX_GUIDE_LENGTH)}`] : [];
    } catch (error) {
      warn(`${name} was left out of the system prompt: ${messageOf(error)}`);
      return [];
    }
  };
  const own = personalPlaces(session).find(({ folder }) => guideIn(folder));
  return [
    ...(own ? quote(guideIn(own.folder), own) : []),
    ...projectPlaces(session).flatMap((place) =>
      quote(guideIn(place.folder) ?? guideIn(join(place.folder, ".claude")), place),
    ),
  ];
}
