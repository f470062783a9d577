// Agent Skills, as agentskills.io specifies them: a folder with a SKILL.md, and whatever files that refers to.
import { basename, dirname, relative } from "node:path";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { commandNameOf, findCommand } from "../../../core/slash.ts";
import { estimateTokens, oneLine, plural, shorten } from "../../../core/text.ts";
import { builtIn, type Offer, type SessionContext, type Tool, ToolError } from "../../engine/tool.ts";
import { findFile, guidanceDenial, type Place, readGuidance } from "../../engine/toolbox/guidance.ts";
import { filesIn, foldersIn, placesOf } from "./folders.ts";
import { type MarkdownFile, parseMarkdownFile } from "./markdown-file.ts";

export interface Skill extends MarkdownFile {
  name: string;
  /** With links resolved. */
  folder: string;
  place: Place;
}

const MAX_NAME = 64;
const LISTED_FILES = 40;
/** The lengths to which descriptions are cut, one after another, until the list fits its budget. */
const DESCRIPTION_LENGTHS = [Infinity, 500, 250, 150, 80];

const skillFileIn = (folder: string): string | undefined => findFile(folder, "SKILL.md");

async function readSkill(file: string, place: Place, session: SessionContext): Promise<Skill> {
  // The whole folder becomes readable, so a link to it must be allowed as well.
  const denial = guidanceDenial(dirname(file), place, session);
  if (denial) throw new Error(denial);
  const parsed = await parseMarkdownFile(readGuidance(file, "skill", place, session), file);
  if (!parsed.description) throw new Error(`${file} is empty. Give it a name, a description and instructions.`);
  const name = commandNameOf(oneLine(parsed.name ?? basename(dirname(file)), MAX_NAME));
  return { ...parsed, name, folder: realPath(dirname(file)), place };
}

export async function findSkills(session: SessionContext): Promise<{ skills: Skill[]; missing: Offer["missing"] }> {
  const skills: Skill[] = [];
  const missing: NonNullable<Offer["missing"]> = [];
  for (const place of placesOf("skills", session)) {
    const folders = foldersIn(place.folder, (folder) => skillFileIn(folder) !== undefined).slice(1);
    for (const file of folders.flatMap((folder) => skillFileIn(folder) ?? [])) {
      try {
        const skill = await readSkill(file, place, session);
        const first = findCommand(skills, skill.name);
        if (!first) skills.push(skill);
        else if (first.folder !== skill.folder)
          missing.push({ name: `The skill in ${skill.folder}`, reason: `the one in ${first.folder} has its name` });
      } catch (error) {
        missing.push({ name: `The skill ${basename(dirname(file))}`, reason: messageOf(error), broken: true });
      }
    }
  }
  return { skills, missing };
}

/** A skill as the model gets it. `body` may have had its arguments filled in. */
export function renderSkill({ name, folder, place }: Skill, body: string, session: SessionContext): string {
  const files = filesIn(folder).filter((path) => path !== skillFileIn(folder));
  const listed = files.slice(0, LISTED_FILES).filter((path) => !guidanceDenial(path, place, session));
  const names = [...listed.map((path) => relative(folder, path)), ...(files.length > LISTED_FILES ? ["…"] : [])];
  return [
    `<skill name="${name}">`,
    body.replaceAll("${CLAUDE_SKILL_DIR}", () => folder),
    "",
    `This skill's own relative paths start at ${folder}${names.length > 0 ? `, which also holds: ${names.join(", ")}` : ""}`,
    "</skill>",
  ].join("\n");
}

const lineOf = ({ name, description }: Skill, length = Infinity): string =>
  `- ${name}: ${shorten(description, length)}`;

function catalogueOf(skills: Skill[], budget: number): string {
  for (const length of DESCRIPTION_LENGTHS) {
    const list = skills.map((skill) => lineOf(skill, length)).join("\n");
    if (estimateTokens(list) <= budget) return list;
  }
  const lines = skills.map((skill) => lineOf(skill, DESCRIPTION_LENGTHS.at(-1)));
  let left = budget;
  const fitting = lines.filter((line) => (left -= estimateTokens(`${line}\n`)) >= 0);
  const rest = plural(lines.length - fitting.length, "more skill");
  return [...fitting, `There is no room here for ${rest}. With no name, load_skill lists all.`].join("\n");
}

/** The list is the tool's own text for the prompt, so a session that lacks the tool is told of no skill. */
export function skillTool(skills: Skill[], session: SessionContext): Tool {
  const list = (): string => skills.map((skill) => lineOf(skill)).join("\n");
  return builtIn({
    name: "load_skill",
    description: "Gives a skill's instructions.",
    input: z.strictObject({ name: z.string().optional() }),
    output: z.string(),
    effects: ["read"],
    recovery: "repeat",
    // As a direct call, a long skill is not cut to the size of a script's output.
    exposure: "both",
    inline: true,
    promptSnippet:
      "when a task fits one of these skills, load it first and follow it. Load it again if a summary has replaced it.\n" +
      catalogueOf(skills, session.settings.skill_token_budget),
    summarize: ({ name = "" }) => name,
    run({ name }) {
      if (!name) return list();
      const skill = findCommand(skills, name);
      if (skill) return renderSkill(skill, skill.body, session);
      const known = shorten(skills.map((each) => each.name).join(", "), 2000);
      throw new ToolError(`There is no skill "${oneLine(name, MAX_NAME)}". There are: ${known}`);
    },
  });
}
