import { existsSync, readdirSync } from "node:fs";
import { type } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import { policyContextOf } from "../policy-context.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { readUserText } from "../../../core/host/files/text-file.ts";
import { pathDenial } from "../../../core/policy/index.ts";
import { isSensitive } from "../../../core/policy/secrets.ts";
import { clip } from "../../../core/text.ts";
import type { SessionContext } from "../tool.ts";
import type { Toolbox } from "./toolbox.ts";

const GUIDE_FILES = ["AGENTS.md", "CLAUDE.md"];
const MAX_GUIDE_LENGTH = 40_000;

export function systemPrompt(toolbox: Toolbox, warn: (text: string) => void): string {
  const { context } = toolbox;
  const system = type() === "Darwin" ? "macOS" : type();
  const opening = `You are Perdure, an agent. Do the task, then answer briefly.\nWorkspace: ${context.workspace} (${system}). Today: ${todayOf(toolbox)}.`;
  return [opening, instructionsOf(toolbox), workspaceGuide(context, warn)].filter(Boolean).join("\n\n");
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

/** In any letter case, so that a workspace has the same guide on Linux as on macOS. */
function guideName(workspace: string): string | undefined {
  const names = existsSync(workspace) ? readdirSync(workspace).sort() : [];
  return GUIDE_FILES.flatMap((guide) => names.filter((name) => name.toLowerCase() === guide.toLowerCase())).find(
    (name) => existsSync(join(workspace, name)),
  );
}

function workspaceGuide(context: SessionContext, warn: (text: string) => void): string | undefined {
  try {
    const name = guideName(context.workspace);
    if (!name) return undefined;
    // A link in a cloned repository must not send a secret to the provider.
    const path = realPath(join(context.workspace, name));
    const denial = pathDenial(path, "read", policyContextOf(context));
    if (denial || isSensitive(path)) throw new Error(denial ?? `${path} may hold secrets.`);
    const text = readUserText(path, "guide").trim();
    if (text.length > MAX_GUIDE_LENGTH)
      warn(`${name} is over ${MAX_GUIDE_LENGTH} characters long, so the model is not shown its middle. Shorten it.`);
    return text && `The workspace's ${name}:\n\n${clip(text, MAX_GUIDE_LENGTH)}`;
  } catch (error) {
    warn(`The workspace's guide was left out of the system prompt: ${messageOf(error)}`);
    return undefined;
  }
}
