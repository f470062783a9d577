import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "@jest/globals";
import { validateArguments } from "../../activities/engine/validation.ts";
import { dialect } from "../../sandbox/typescript/dialect.ts";
import { CORPORA, describeWithCorpora } from "../support/basics.ts";
import { compile, declare, drive, prepare, refusalOf, run, stubProblems } from "../unit/sandbox/harness.ts";

function filesIn(folder: string, ending: string) {
  const names = readdirSync(join(CORPORA, folder), { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(ending)).map((name) => join(CORPORA, folder, name));
}

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));
const readRows = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const declared = (tool: any, ...parents: string[]) => ({
  ...declare([...parents, tool.name], tool.inputSchema, tool.outputSchema),
  description: tool.description ?? "",
});

/** Some value that fits a result's schema. */
function sample(schema: any): any {
  if (schema?.properties)
    return Object.fromEntries(Object.entries(schema.properties).map(([key, part]) => [key, sample(part)]));
  const byType: any = { number: 1, integer: 1, boolean: true, array: [], object: {} };
  return schema?.enum?.[0] ?? byType[schema?.type] ?? "text";
}

/** Checks many one-line scripts as one, and counts the problems. */
async function countProblems(lines: string[], functions: any[]) {
  const message = await refusalOf(lines.join("\n"), { functions });
  return (message.match(/^line /gm)?.length ?? 0) + Number(/and (\d+) more/.exec(message)?.[1] ?? 0);
}

describeWithCorpora("public data", () => {
  test("all 618 catalogue tools have stubs that compile, and can be called", async () => {
    const functions = filesIn("tool-catalogues", ".json").flatMap((file) =>
      readJson(file).tools.map((tool: any) => declared(tool, "mcp", basename(file, ".json"))),
    );
    expect(functions).toHaveLength(618);
    expect(await stubProblems(functions)).toEqual([]);
    const source = functions.map((tool) => `${dialect.callName(tool, functions)}(input)`).join("\n");
    const { calls } = await run(source, { functions, input: {} });
    expect(calls.map(({ name }) => name)).toEqual(functions.map(({ path }) => path.join(".")));
    for (const { input } of functions.filter(({ input }) => Array.isArray(input.required) && input.required.length)) {
      expect([input, await validateArguments(input, {})]).toEqual([input, expect.stringContaining("is required")]);
    }
  });

  test("valid BFCL calls pass the check and validation, and fail both with a misspelt key", async () => {
    const rows = filesIn("function-calls/bfcl", ".jsonl")
      .flatMap(readRows)
      .filter((row) => row.callsValid);
    const functions = rows.flatMap((row) => row.tools.map((tool: any) => declared(tool, row.id)));
    const [good, bad, missed, undeclared]: string[][] = [[], [], [], []];
    for (const row of rows) {
      for (const { name, arguments: args } of row.calls) {
        const tool = functions.find(({ path }) => path[0] === row.id && path[1] === name);
        const write = (value: any) => `await ${dialect.callName(tool, functions)}(${JSON.stringify(value)});`;
        const isDeclared = Object.keys(args).every((key) => key in tool.input.properties);
        if (!isDeclared) undeclared.push(row.id);
        (isDeclared ? good : bad).push(write(args));
        expect([row.id, await validateArguments(tool.input, args)]).toEqual([row.id, undefined]);
        const key = Object.keys(args).at(-1);
        if (!key) continue;
        const { [key]: value, ...others } = args;
        const misspelt = { ...others, [`${key}x`]: value };
        bad.push(write(misspelt));
        if (!(await validateArguments(tool.input, misspelt))) missed.push(key);
      }
    }
    expect(good.length).toBeGreaterThan(500);
    // This row passes a key that its schema does not list, and schemas are closed.
    expect(undeclared).toEqual(["parallel_multiple_26"]);
    expect(await refusalOf(good.join("\n"), { functions })).toBe("accepted");
    expect(await countProblems(bad, functions)).toBe(bad.length);
    expect(missed.filter((key) => key.length >= 3)).toEqual([]);
  });

  test("NESTFUL chains run as scripts, with types unless they break their own schemas", async () => {
    const counts = { typed: 0, untyped: 0 };
    for (const file of filesIn("function-calls/nestful", ".jsonl")) {
      const functions = readJson(file.replace(".jsonl", ".tools.json")).tools.map((tool: any) => declared(tool));
      const toolNamed = (name: string) => functions.find(({ path }: any) => path[0] === name);
      for (const row of readRows(file).filter(({ undefinedTools }) => !undefinedTools)) {
        const steps = row.output.filter(({ name }: any) => name !== "var_result");
        const answer = ({ name }: any) => sample(toolNamed(name).output);
        // Each step is a block inside the last, since some rows use a label twice.
        const source =
          steps
            .map(({ name, arguments: args, label = "_" }: any, index: number) => {
              const text = JSON.stringify(args).replace(/"\$(var\d+)\.([\w ]+)\$"/g, '$1["$2"]');
              const dotted = text.replace(/(var\d+)\["(\w+)"\]/g, "$1.$2");
              return `const r${index} = await ${dialect.callName(toolNamed(name), functions)}(${dotted}); { const ${label} = r${index};`;
            })
            .join("\n") + "}".repeat(steps.length);

        const results: Record<string, any> = {};
        const expected: any[] = [];
        let fits = true;
        for (const { name, arguments: args, label } of steps) {
          const filled = JSON.parse(JSON.stringify(args), (_, value) => {
            const [, from, field] = /^\$(var\d+)\.([\w ]+)\$$/.exec(typeof value === "string" ? value : "") ?? [];
            if (from && results[from]?.[field] === undefined) fits = false;
            return from ? results[from]?.[field] : value;
          });
          if (await validateArguments({ ...toolNamed(name).input, additionalProperties: false }, filled)) fits = false;
          expected.push({ name, args: filled });
          results[label] = answer({ name });
        }

        const prepared = await prepare(source, { functions });
        expect([row.id, prepared.ok || !fits]).toEqual([row.id, true]);
        counts[prepared.ok ? "typed" : "untyped"]++;
        const untyped = functions.map(({ path }: any) => declare(path));
        const program = prepared.ok ? prepared.program : await compile(source, { functions: untyped });
        const { calls, end } = await drive(program, answer);
        expect([end.ok, calls.map(({ name, args }) => ({ name, args }))]).toEqual([true, expected]);
      }
    }
    expect(counts).toEqual({ typed: 128, untyped: 66 });
  });

  test("no valid JSON Schema case is refused, and nearly every invalid one is", async () => {
    const [refused, accepted]: string[][] = [[], []];
    const functions: any[] = [];
    for (const group of filesIn("json-schema", ".json").flatMap(readJson)) {
      functions.push(declare(`f${functions.length}`, group.schema));
      for (const { data, valid, description } of group.tests) {
        const problem = await validateArguments(group.schema, data);
        if (valid === Boolean(problem)) (valid ? refused : accepted).push(`${group.description}: ${description}`);
      }
    }
    expect(refused).toEqual([]);
    expect(await stubProblems(functions)).toEqual([]);
    expect(accepted).toEqual([expect.stringContaining("float division = inf"), expect.stringContaining("__proto__")]);
  });

  test("model-written scripts give their recorded outputs", async () => {
    const [tools, tables, scripts] = ["tools", "tables", "scripts"].map((name) =>
      readJson(filesIn("scripts", `/${name}.json`)[0]),
    );
    const functions = tools.tools.map((tool: any) => declared({ ...tool, name: `external_${tool.name}` }));
    const answer = ({ args: { table, columns, where = {} } }: any) => {
      const rows = tables[table].filter((row: any) => Object.keys(where).every((key) => row[key] === where[key]));
      const pick = (row: any) =>
        Object.fromEntries((columns ?? Object.keys(row)).map((key: string) => [key, row[key]]));
      return { rows: rows.map(pick), totalMatchingRows: rows.length };
    };
    expect(scripts).toHaveLength(4);
    for (const { code, output } of scripts) {
      const { end, logs } = await run(code, { functions, answer });
      expect({ success: end.ok, result: end.value, logs }).toEqual(output);
    }
  });
});
