import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { admit } from "../../activities/engine/calls/gate.ts";
import { systemPrompt } from "../../activities/engine/toolbox/system-prompt.ts";
import { buildToolbox } from "../../activities/engine/toolbox/toolbox.ts";
import { fileTools } from "../../activities/tools/files/index.ts";
import { guidanceSource } from "../../activities/tools/guidance/index.ts";
import { readPrompt } from "../../client/media/index.ts";
import { allCommands, findCommand } from "../../core/slash.ts";
import { tempFolder } from "../support/basics.ts";
import { callContext, sessionContext } from "../support/tool-context.ts";

const skill = (name: string, description: string, more = "") =>
  `---\nname: ${name}\ndescription: ${description}\n${more}---\nBody of ${description}`;

/** A session in `repo/sub`, on a machine whose user's home is `me`. */
function machine(files: Record<string, string | Uint8Array>) {
  const top = tempFolder({ "repo/.git/HEAD": "", "repo/sub/a.txt": "", "me/.keep": "", ...files });
  const open = async (settings = {}, more = {}) => {
    const place = { workspace: join(top, "repo/sub"), home: join(top, "me/.perdure"), env: { HOME: join(top, "me") } };
    const session = sessionContext({ ...place, settings: { personal_instructions: undefined, ...settings }, ...more });
    const sources = [{ offer: () => ({ tools: fileTools }) }, guidanceSource];
    const toolbox = await buildToolbox(session, { sources, shapes: new Map() });
    const warnings = toolbox.missing.filter(({ broken }) => broken).map(({ reason }) => reason);
    return {
      toolbox,
      warnings,
      prompt: systemPrompt(toolbox, (text) => void warnings.push(text)),
      load: (name?: string) => (toolbox.tools.get("load_skill")!.tool as any).run({ name }, callContext(session)),
      run: async (name: string, argument = ""): Promise<any> =>
        findCommand(await toolbox.commands(), name)!.run(argument),
      refuses: async (name: string, args: any) => "refusal" in (await admit(toolbox, name, args)),
    };
  };
  return { top, open };
}

describe("instruction files", () => {
  const files = {
    "AGENTS.md": "Above.",
    "me/.claude/CLAUDE.md": "Mine.",
    "me/.agents/skills/own/SKILL.md": skill("own", "My skill"),
    "me/.perdure/commands/own-command.md": "Do it.",
    "repo/AGENTS.md": "Root.",
    "repo/sub/CLAUDE.md": "Sub.",
  };

  test("are the user's own, then those from the repository's root down", async () => {
    const { prompt } = await machine(files).open();
    expect(prompt.match(/^(Above|Mine|Root|Sub)\.$/gm)).toEqual(["Mine.", "Root.", "Sub."]);
  });

  test("a session with a user gets nothing from outside its workspace, unless it is given", async () => {
    const { prompt, toolbox } = await machine(files).open({ tools: ["read_file"] }, { user: "ada" });
    expect((await machine(files).open({}, { user: "ada" })).prompt).not.toContain("Sub.");
    expect(prompt.match(/Mine|Root|Sub\.|My skill/g)).toEqual(["Sub."]);
    expect(await toolbox.commands()).toEqual([]);
    const given = await machine(files).open({ personal_instructions: true, tools: ["*"] }, { user: "ada" });
    expect(given.prompt).toMatch(/My skill.*Mine/s);
  });

  test("a project's link brings in neither a secret nor a file from elsewhere", async () => {
    const { top, open } = machine({
      "repo/.env": "KEY=1",
      "far/SKILL.md": skill("far", "Far"),
      "repo/.claude/skills/.keep": "",
    });
    symlinkSync("../.env", join(top, "repo/sub/AGENTS.md"));
    symlinkSync(join(top, "far/SKILL.md"), join(top, "repo/AGENTS.md"));
    symlinkSync(join(top, "far"), join(top, "repo/.claude/skills/far"));
    const { prompt, warnings } = await open();
    expect(prompt).not.toMatch(/KEY|Far/);
    expect(warnings).toHaveLength(3);
  });
});

describe("skills", () => {
  test("only names and descriptions enter the prompt, and the rest can be loaded and read but not changed", async () => {
    const { top, open } = machine({
      "repo/.claude/skills/fix/SKILL.md": skill("fix", "Project fix"),
      "repo/.claude/skills/deploy/SKILL.md": skill("deploy", "Deploys", "disable-model-invocation: true\n"),
      "me/.agents/skills/fix/SKILL.md": skill("fix", "User fix"),
      "me/.perdure/skills/docs/pdf/SKILL.md": skill("pdf", "PDFs"),
      "me/.perdure/skills/docs/pdf/references/forms.md": "",
      "me/.perdure/skills/docs/pdf/.env": "",
    });
    const { prompt, load, refuses, run } = await open();
    expect(prompt).toMatch(/\n- fix: Project fix\n- pdf: PDFs$/);
    const folder = join(top, "me/.perdure/skills/docs/pdf");
    expect(load("pdf")).toContain(
      `Body of PDFs\n\nThis skill's own relative paths start at ${folder}, which also holds: references/forms.md\n`,
    );
    expect(() => load("deploy")).toThrow("There are: fix, pdf");
    expect((await run("deploy", "now")).prompt).toContain("Body of Deploys\n\nArguments: now");
    const path = join(folder, "references/forms.md");
    const calls = [
      ["read_file", { path }],
      ["remove", { path }],
      ["read_file", { path: join(folder, ".env") }],
      ["stat", { path: join(top, "me/.perdure") }],
    ] as const;
    expect(await Promise.all(calls.map(([name, args]) => refuses(name, args)))).toEqual([false, true, true, true]);
    expect((await open({ disabled_tools: ["load_skill"] })).prompt).not.toContain("PDFs");
  });

  test("the list keeps to its budget, and the rest can be listed", async () => {
    const many = Array.from({ length: 30 }, (_, n) => [
      `repo/.agents/skills/s${n}/SKILL.md`,
      skill(`s${n}`, "word ".repeat(100)),
    ]);
    const { prompt, load } = await machine(Object.fromEntries(many)).open({ skill_token_budget: 300 });
    expect(prompt.match(/^- s.*\n/gm)!.join("").length).toBeLessThanOrEqual(1200);
    expect(prompt).toMatch(/no room here for \d+ more skills/);
    expect(load().split("\n")).toHaveLength(30);
  });

  test.each([
    ["a colon", "---\nname: a\ndescription: Use when: asked\n---\nB"],
    ["a folded text", "---\nName: a\nDescription: >\n  Use when:\n  asked\nmetadata:\n  v: 1\n--- \nB"],
    ["a mark and CRLF", "\ufeff\r\n---\r\nname: 'a'\r\ndescription: \"Use when: asked\" # why\r\n---\r\nB"],
    ["no-break spaces", "---\nname:\u00a0a\ndescription:\u00a0Use when: asked\n---\nB"],
    ["UTF-16", Buffer.from("\ufeff---\ndescription: Use when: asked\n---\nB", "utf16le")],
    ["no front matter", "# Use when: asked\nB"],
  ])("one with %s is read", async (_, content) => {
    const { prompt, warnings } = await machine({ "repo/.perdure/skills/a/skill.md": content }).open();
    expect([prompt.split("\n").at(-1), warnings]).toEqual(["- a: Use when: asked", []]);
  });

  test("a broken one is named, and costs no other", async () => {
    const { prompt, warnings } = await machine({
      "repo/.agents/skills/a/SKILL.md": "---\nname: a\ndescription: A",
      "repo/.agents/skills/b/SKILL.md": skill("b", "B"),
    }).open();
    expect(prompt).toMatch(/- b: B$/);
    expect(warnings).toEqual([expect.stringMatching(/a\/SKILL.md has no end/)]);
  });
});

describe("command files", () => {
  test.each([
    ["Fix $ARGUMENTS.", "it's $1 $& 'x'", "Fix it's $1 $& 'x'."],
    ["$2, $1", '"a b" c', "c, a b"],
    ["$1, $0, $ARGUMENTS[1]", "a b", "b, a, b"],
    ["---\narguments: [issue, branch]\n---\n$branch $issue $HOME", "7 main", "main 7 $HOME"],
    ["$1 costs $1.50, \\$1 or $2", "tea", "tea costs $1.50, $1 or $2"],
    ["Review.", "a.ts", "Review.\n\nArguments: a.ts"],
  ])("%j with %j", async (file, argument, prompt) => {
    const { run } = await machine({ "repo/.claude/commands/c.md": file }).open();
    expect((await run("c", argument)).prompt).toBe(prompt);
  });

  test("are named by their paths, and the project's win", async () => {
    const { toolbox, run } = await machine({
      "repo/.agents/commands/git/sync all.md": "---\ndescription: Syncs\nargument-hint: [from] [to]\n---\nSync.",
      "repo/.agents/commands/status.md": "Status.",
      "repo/.agents/commands/README.md": "About.",
      "repo/sub/.perdure/commands/go.md": "Project.",
      "me/.claude/commands/go.md": "User.",
      "me/.claude/commands/empty.md": "",
    }).open();
    expect(allCommands(await toolbox.commands()).slice(allCommands([]).length)).toMatchObject([
      { name: "go", description: "Project." },
      { name: "project:status" },
      { name: "git:sync-all", description: "Syncs", hint: "[from] [to]" },
      { name: "empty" },
    ]);
    await expect(run("empty")).rejects.toThrow("holds no prompt");
  });

  test("attach only the files that the person named", async () => {
    const { top, open } = machine({ "repo/.claude/commands/c.md": "See @key and $1", key: "SECRET", mine: "MINE" });
    const { prompt, mentions } = await (await open()).run("c", "@mine");
    const { content } = await readPrompt(prompt, { folder: top, typed: mentions, saveMedia: async () => "" });
    expect(JSON.stringify(content).match(/SECRET|MINE/g)).toEqual(["MINE"]);
  });
});
