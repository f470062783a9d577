import { describe, expect, test } from "@jest/globals";
import { codeToolDescription, divideFunctions, modelTools } from "../../activities/engine/toolbox/model-tools.ts";
import { buildToolbox } from "../../activities/engine/toolbox/toolbox.ts";
import { localTools } from "../../activities/planner/tools/index.ts";
import { cpythonTools } from "../../activities/tools/cpython/index.ts";
import { fileTools } from "../../activities/tools/files/index.ts";
import { createProcessSource } from "../../activities/tools/processes/index.ts";
import { createSqlSource } from "../../activities/tools/sql/index.ts";
import { createWebSource } from "../../activities/tools/web/index.ts";
import { sessionContext } from "../support/tool-context.ts";

const custom = { ...localTools[0]!, path: ["quote"], source: "extension:shop", optional: undefined };
const sources = [
  { offer: () => ({ tools: [...fileTools, ...cpythonTools, ...localTools, custom] }) },
  createProcessSource(),
  createSqlSource(),
  createWebSource(),
];
const open = (settings: any = {}, env: any = { ANTHROPIC_API_KEY: "key" }) =>
  buildToolbox(sessionContext({ settings, env }), { sources, shapes: new Map() });
const prompt = async (settings?: any, env?: any) => codeToolDescription(await open(settings, env));

describe("built-in functions in brief", () => {
  test.each([
    [
      "typescript",
      "read_file({path, start_line?, end_line?}): string",
      "list_directory({path?}): {name, type: file|directory|symlink|other, size}[]",
      "stat({path}): {type, size, modified}",
      "move({from, to}) // replaces a file",
      "process.stop({process_id}): as shell",
      "declare function quote(args: {expression: string}): Promise<number>",
    ],
    [
      "python",
      "read_file(*, path, start_line?, end_line?) -> str",
      "glob(*, pattern) -> list[str] # obeys .gitignore",
      "move(*, from_, to) # replaces a file",
      "process.list() -> list[{process_id, command, status, urls}]",
      "async def quote(*, expression: str) -> float",
    ],
  ])("take a line each in %s, and other tools keep their stubs", async (language, ...lines) => {
    const text = await prompt({ language });
    expect(text.split("\n")).toEqual(expect.arrayContaining(lines));
    expect(text).toMatch(/^search_tools\(\W*query\W*\) \S+ gives any function in full/m);
  });

  test("leave out only what exists, and no required argument", async () => {
    const { brief, full } = divideFunctions(await open());
    expect(full.map(({ path }) => path)).toEqual([["quote"]]);
    for (const { input, output, brief: shown } of brief as any[]) {
      const optional = Object.keys(input.properties).filter((name) => !input.required?.includes(name));
      const keys = Object.keys((output?.items ?? output)?.properties ?? {});
      const mayOmit = [...optional, ...keys].filter((name) => !input.required?.includes(name));
      expect(mayOmit).toEqual(expect.arrayContaining(shown.omit ?? []));
    }
  });

  test.each([
    [{ disabled_tools: ["search_tools"] }, "declare function read_file(args: {path: string"],
    [{ tools: ["read_file"] }, "declare function read_file(args: {path: string"],
    [{ language: "cpython" }, "def read_file(*, path: str"],
  ])("give way to stubs where a guess cannot be looked up or checked: %j", async (settings, stub) => {
    const text = await prompt(settings);
    expect(text).toContain(stub);
    expect(text).not.toContain("search_tools");
  });

  test("stay past the budget, where search_tools is declared once", async () => {
    const text = await prompt({ stub_token_budget: 1 });
    expect(text).toMatch(/^read_file\(\{path[^]*From: extension:shop \(1\)$/m);
    expect(text.match(/^.*search_tools\(/gm)).toEqual(["declare function search_tools("]);
  });
});

test("a model that only the worker's keys choose is not told of the planner's tools, which scripts keep", async () => {
  expect(await prompt()).not.toContain("calculator");
  expect(modelTools(await open({ scripts: false })).map(({ name }) => name)).not.toContain("calculator");
  expect((await open()).surface.functions.map(({ path }) => path)).toContainEqual(["calculator"]);
  expect(await prompt({ tools: ["*"] })).toContain("calculator");
  expect(await prompt({}, {})).toContain("calculator");
});
