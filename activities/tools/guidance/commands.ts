// Slash commands that are Markdown files. Running one only fills in its arguments: the model does the rest, under policy.
import { relative } from "node:path";
import { messageOf, UsageError } from "../../../core/errors.ts";
import { argumentsOf, BUILT_IN_COMMANDS, commandNameOf, findCommand } from "../../../core/slash.ts";
import type { SessionContext, SlashCommand } from "../../engine/tool.ts";
import { type Place, readGuidance } from "../../engine/toolbox/guidance.ts";
import { filesIn, placesOf } from "./folders.ts";
import { type MarkdownFile, parseMarkdownFile } from "./markdown-file.ts";
import { renderSkill, type Skill } from "./skills.ts";

/** A digit that a price goes on from, as in `$1.50` or `$100`, is none. */
const PLACEHOLDER = /(\\?)\$(ARGUMENTS\[\d+\]|\d(?![.,]?\d)|[A-Za-z_]\w*)/g;
const SHELL_LINE = /(?<!\S)!`[^`\n]+`/;

function fill({ body, argumentNames }: MarkdownFile, argument: string): string {
  const words = argumentsOf(argument);
  // Agents differ on whether the first word is $0 or $1. A file that counts from 0 uses $0.
  const first = [...body.matchAll(PLACEHOLDER)].some(([whole]) => whole === "$0") ? 0 : 1;
  const unused = new Set(words.keys());
  const filled = body.replace(PLACEHOLDER, (whole, escape: string, name: string) => {
    const number = Number(/^(?:ARGUMENTS\[)?(\d+)/.exec(name)?.[1] ?? argumentNames.indexOf(name));
    if (number < 0 && name !== "ARGUMENTS") return whole;
    if (escape) return whole.slice(1);
    if (name === "ARGUMENTS") {
      unused.clear();
      return argument;
    }
    const isBare = /^\d/.test(name);
    const index = isBare ? number - first : number;
    unused.delete(index);
    // With no word for it, `$2` may well be a shell's.
    return words[index] ?? (isBare ? whole : "");
  });
  return [
    filled,
    ...(unused.size > 0 ? [`Arguments: ${argument}`] : []),
    ...(SHELL_LINE.test(body) ? ["Each !`command` above stands for its output. Run those first."] : []),
  ].join("\n\n");
}

/** One that has a built-in command's name is still reached, as `project:NAME` or `user:NAME`. */
function nameAt({ root }: Place, name: string): string {
  return findCommand(BUILT_IN_COMMANDS, name) ? `${root === undefined ? "user" : "project"}:${name}` : name;
}

function commandOf(name: string, file: MarkdownFile, wrap = (text: string): string => text): SlashCommand {
  const { description, hint = /\$(ARGUMENTS|\d)/.test(file.body) ? "[ARGUMENTS]" : undefined } = file;
  // An `@path` that the file itself names is left for the model to read, so that policy judges it.
  const run: SlashCommand["run"] = async (argument) => ({ prompt: wrap(fill(file, argument)), mentions: argument });
  return { name, hint, description, readOnly: false, run };
}

async function readCommand(path: string, place: Place, session: SessionContext): Promise<SlashCommand> {
  const typed = relative(place.folder, path).replace(/\.md$/i, "").replaceAll("/", ":");
  const name = nameAt(place, commandNameOf(typed));
  try {
    const file = await parseMarkdownFile(readGuidance(path, "command", place, session), path);
    if (!file.body) throw new Error(`${path} holds no prompt. Write one below its front matter.`);
    return commandOf(name, file);
  } catch (error) {
    const run = (): Promise<never> => Promise.reject(new UsageError(`/${name} cannot run: ${messageOf(error)}`));
    return { name, description: "(broken: run it to see why)", readOnly: false, run };
  }
}

/** The command files, and the skills that a person may call. The project's come before the user's. */
export async function markdownCommands(skills: Skill[], session: SessionContext): Promise<SlashCommand[]> {
  const found: { place: Place; command: SlashCommand }[] = [];
  for (const place of placesOf("commands", session)) {
    for (const path of filesIn(place.folder).filter((each) => /(?<!\/readme)\.md$/i.test(each)))
      found.push({ place, command: await readCommand(path, place, session) });
  }
  for (const skill of skills.filter(({ forUser }) => forUser)) {
    const wrap = (body: string): string => `Follow this skill.\n\n${renderSkill(skill, body, session)}`;
    found.push({ place: skill.place, command: commandOf(nameAt(skill.place, skill.name), skill, wrap) });
  }
  const rank = ({ place }: { place: Place }): number => Number(place.root === undefined);
  return found.sort((a, b) => rank(a) - rank(b)).map(({ command }) => command);
}
