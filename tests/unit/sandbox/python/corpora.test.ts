import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "@jest/globals";
import { Monty } from "@pydantic/monty";
import type { FunctionDeclaration } from "../../../../core/tools.ts";
import { declare } from "../../../../sandbox/python/declarations.ts";
import { dialect } from "../../../../sandbox/python/dialect.ts";
import { literal, parametersOf } from "../../../../sandbox/python/signature.ts";
import { CORPORA, describeWithCorpora } from "../../../support/basics.ts";
import { declared, run, verdict } from "./support.ts";

function filesIn(folder: string, ending: string) {
  const names = readdirSync(join(CORPORA, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(ending)).map((name) => join(CORPORA, folder, name));
}

function callText(tool: FunctionDeclaration, all: FunctionDeclaration[], args: Record<string, any>) {
  const keywords = new Map(parametersOf(tool).fields.map(({ name, keyword }) => [name, keyword]));
  const list = Object.entries(args).map(([name, value]) => `${keywords.get(name) ?? name}=${literal(value)}`);
  return `await ${dialect.callName(tool, all)}(${list.join(", ")})`;
}

describeWithCorpora("Python stubs for public tools", () => {
  test("every tool of the catalogues has a stub that checks, and is reached through it", async () => {
    const functions = filesIn("tool-catalogues", ".json").flatMap((file, index) =>
      JSON.parse(readFileSync(file, "utf8")).tools.map((tool: any) =>
        declared(["mcp", `${basename(file, ".json")}-${index}`, tool.name], tool.inputSchema ?? {}, tool.outputSchema),
      ),
    );
    expect(functions).toHaveLength(618);
    const { text } = declare(new Map(functions.map((tool) => [dialect.callName(tool, functions), tool])));
    const complaints: string[] = [];
    try {
      new Monty("").typeCheck(text);
    } catch (error: any) {
      complaints.push(...error.displayDiagnostics("concise").trim().split("\n"));
    }
    // The checker allows `...` for a body or a default only in a .pyi file.
    expect(complaints.filter((line) => !/\[(empty-body|invalid-parameter-default)\]/.test(line))).toEqual([]);

    const source = functions.map((tool) => `await ${dialect.callName(tool, functions)}(**input)`).join("\n");
    const { asked } = await run(source, { functions, input: {} });
    expect(asked.flat().map(({ name }) => name)).toEqual(functions.map(({ path }) => path.join(".")));
    expect(dialect.stubs(functions, functions).match(/^async def /gm)).toHaveLength(618);
  });

  test("each valid BFCL call passes, and is refused with a misspelt keyword", async () => {
    const rows = filesIn("function-calls/bfcl", ".jsonl")
      .flatMap((file) => readFileSync(file, "utf8").trim().split("\n"))
      .map((line) => JSON.parse(line))
      .filter(({ callsValid }) => callsValid);
    const calls = rows.flatMap((row) =>
      row.calls.flatMap((call: any) => {
        const { inputSchema } = row.tools.find(({ name }: any) => name === call.name);
        // One row passes an argument that its tool does not declare, which a closed schema refuses.
        if (row.id === "parallel_multiple_26" && "type" in call.arguments) return [];
        return { tool: declared([row.id, call.name], inputSchema), args: call.arguments };
      }),
    );
    const functions = calls.map(({ tool }) => tool);
    const { asked } = await run(calls.map(({ tool, args }) => callText(tool, functions, args)).join("\n"), {
      functions,
    });
    expect(asked.flat().map(({ args }) => args)).toEqual(calls.map(({ args }) => args));

    const misspelt = calls.map(({ tool, args }) => callText(tool, functions, { ...args, misspelt: 1 }));
    expect(await verdict(misspelt.join("\n"), { functions })).toMatch(`and ${calls.length - 8} more`);
  });
});
