import { isInside } from "../../../core/policy/globs.ts";
import type { ToolSource } from "../../engine/tool.ts";
import { markdownCommands } from "./commands.ts";
import { findSkills, skillTool } from "./skills.ts";

/** The skills and Markdown commands of a session's project and of its user. They are read afresh for each turn. */
export const guidanceSource: ToolSource = {
  async offer(session) {
    const { skills, missing } = await findSkills(session);
    const forModel = skills.filter((skill) => skill.forModel);
    return {
      tools: forModel.length > 0 ? [skillTool(forModel, session)] : [],
      missing,
      commands: () => markdownCommands(skills, session),
      readable: skills.map(({ folder }) => folder).filter((folder) => !isInside(folder, session.workspace)),
    };
  },
};
