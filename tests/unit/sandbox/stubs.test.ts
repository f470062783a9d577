import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { validateArguments } from "../../../activities/engine/validation.ts";
import { estimateTokens } from "../../../core/text.ts";
import { loadDialect } from "../../../sandbox/dialects.ts";
import { scriptNames } from "../../../sandbox/names.ts";
import { declare, object, refusalOf, run, stubProblems } from "./harness.ts";

const dialect = await loadDialect("typescript");
const stubOf = (tool: any) => dialect.stubs([tool], [tool]);
const STRING = { type: "string" };

describe("stubs", () => {
  test.each([
    [
      { anyOf: [{ type: ["string", "null"] }, { oneOf: [STRING, { type: "integer" }, { type: "number" }] }] },
      "string|null|number",
    ],
    [{ type: "array", items: { enum: ["a", 1] } }, '("a"|1)[]'],
    [{ allOf: [object({ a: STRING }), object({ "b-c": STRING }, [])] }, '{a: string, "b-c"?: string}'],
    [{ type: "object", additionalProperties: STRING }, "{[key: string]: string}"],
    [{ type: "object", properties: {} }, "{[key: string]: any}"],
    [{ type: "string", nullable: true }, "string|null"],
    [{ type: "text" }, "unknown"],
    [{ $ref: "#/nowhere" }, "unknown"],
    [7, "unknown"],
  ])("%j is %s", (schema, type) => {
    expect(stubOf(declare("f", object({ x: schema })))).toBe(`declare function f(args: {x: ${type}}): Promise<any>`);
  });

  test("show descriptions, defaults and learned shapes, and leave out intrinsics", () => {
    const input = object({ n: { type: "number", description: "How\n many", default: 5 } }, []);
    const all = [
      {
        ...declare(["mcp", "a-b", "list"], input),
        description: "Lists src/**/*.ts",
        learnedOutput: object({ id: STRING }),
      },
      declare("now", object({}), STRING),
      { ...declare("sleep"), intrinsic: true },
    ];
    expect(dialect.stubs(all, all).split("\n")).toEqual([
      "declare function now(): Promise<string>",
      "declare namespace mcp.a_b {",
      "// Lists src/**/*.ts",
      "function list(args?: {/* How many (default 5) */ n?: number}): Promise<any /* seen: {id: string} */>",
      "}",
    ]);
  });

  test("recursive schemas compile, and are checked at depth", async () => {
    const node = object({ name: STRING, children: { type: "array", items: { $ref: "#/$defs/Node" } } }, ["name"]);
    const functions = [declare("plant", { ...object({ tree: { $ref: "#/$defs/Node" } }), $defs: { Node: node } })];
    expect(await stubProblems(functions)).toEqual([]);
    const source = "await plant({ tree: { name: 'a', children: [{ name: 'b', childs: [] }] } })";
    expect(await refusalOf(source, { functions })).toContain("childs");
    expect(await refusalOf(source.replace("childs", "children"), { functions })).toBe("accepted");
  });

  test("a long result is spelt out once, unless a member hides the function that it would refer to", async () => {
    const result = object({ standard_output: STRING, standard_error: STRING, process_id: STRING });
    const functions = [declare(["job", "wait"], object({}), result), declare("run", object({}), result)];
    expect(dialect.stubs(functions, functions)).toContain("function wait(): ReturnType<typeof run>");
    expect(await stubProblems(functions)).toEqual([]);
    const hiding = [...functions, declare(["job", "run"], object({}), STRING)];
    expect(dialect.stubs(hiding, hiding)).toContain("function wait(): Promise<{standard_output: string");
  });

  test("shared parts are written once", () => {
    const level = (n: number) => object({ a: { $ref: `#/$defs/${n + 1}` }, b: { $ref: `#/$defs/${n + 1}` } });
    const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, level(n)]));
    expect(stubOf(declare("f", { $ref: "#/$defs/0", $defs })).length).toBeLessThan(2000);
  });

  test("any names, descriptions and schemas give stubs that compile", async () => {
    const text = fc.oneof(
      fc.string({ unit: "binary", maxLength: 6 }),
      fc.constantFrom("*/", "new", "constructor", "Promise", "\u2028"),
    );
    const keyword = fc.constantFrom(
      "type",
      "items",
      "anyOf",
      "allOf",
      "enum",
      "const",
      "required",
      "$ref",
      "additionalProperties",
      "description",
      "default",
    );
    const { schema } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom<any>("object", "array", "#", "#/properties/a", null, false, -1.5, STRING, { $ref: "#" }),
        text,
        fc.array(tie("schema"), { maxLength: 3 }),
        fc.dictionary(keyword, tie("schema"), { maxKeys: 3 }),
        fc.record({ properties: fc.dictionary(text, tie("schema"), { maxKeys: 3 }) }),
      ),
    }));
    const tool = fc.record({
      path: fc.array(text, { minLength: 1, maxLength: 3 }),
      description: text,
      input: schema,
      output: schema,
    });
    const samples = fc.sample(tool, { seed: 1, numRuns: 1000 });
    const functions: any[] = [...new Map(samples.map((one) => [one.path.join("."), one])).values()];
    expect(await stubProblems(functions)).toEqual([]);
    for (const { input } of functions.slice(0, 200)) await validateArguments(input, { a: [1] });
  });

  test("names are distinct, whatever the order", () => {
    const name = fc.string({ unit: fc.constantFrom(..."a-_.2é"), maxLength: 3 });
    const property = fc.property(fc.uniqueArray(name), (names) => {
      const paths = names.map((one) => [one]);
      const given = scriptNames(paths, (word) => word === "a");
      expect(new Set([...given.values()].flat()).size).toBe(names.length);
      expect(scriptNames(paths.toReversed(), (word) => word === "a")).toEqual(given);
    });
    fc.assert(property, { seed: 1 });
  });

  test("the instructions are short, and name the allowed imports", () => {
    expect(estimateTokens(dialect.instructions([]))).toBeLessThan(200);
    expect(dialect.instructions(["yaml"])).toContain("import yaml");
  });
});

describe("validation at run time", () => {
  const schema = object({ path: STRING, limit: { type: "integer", minimum: 1 }, order: { enum: ["asc"] } }, ["path"]);

  test.each([
    [schema, { path: "a", unrelated: 1 }, undefined],
    [schema, { path: "a", limt: 1 }, '"limt" is not an argument (did you mean "limit"?)'],
    [schema, { path: "a", Limit: 1 }, 'did you mean "limit"?'],
    [schema, { limit: 0, order: "up" }, '"path" is required; "limit" must be >= 1; "order" must be one of ["asc"]'],
    [schema, { path: "a", limit: null }, '"limit" must be integer'],
    [{ ...schema, additionalProperties: true }, { path: "a", limt: 1 }, undefined],
    [{ ...schema, additionalProperties: false }, { path: "a", other: 1 }, '"other" is not an argument'],
    [object({ a: { prefixItems: [STRING] } }), { a: [1] }, '"a.0" must be string'],
    [{ $schema: "https://json-schema.org/draft/2020-12/schema", ...schema }, {}, '"path" is required'],
    [object({ a: { items: [STRING] } }), { a: [1] }, '"a.0" must be string'],
    [object({ a: { type: "text", required: true }, b: STRING }), { a: 1, b: 1 }, 'arguments: "b" must be string.'],
    [object({ a: { pattern: "^\\w\\-$" } }), { a: "b" }, "must match pattern"],
    [object({ a: { pattern: "^(a+)+$" } }), { a: `${"a".repeat(60)}!` }, undefined],
    [{ $ref: "#/nowhere" }, {}, undefined],
    [{ $ref: "#" }, {}, undefined],
  ])("%j with %j", async (input: any, args: any, problem) => {
    expect(await validateArguments(input, args)).toEqual(problem && expect.stringContaining(problem));
  });
});

test("a namespace with many members behaves as a small one does", async () => {
  const names = ["a/b", "a-b", "x/y", "delete", "é!", ...Array.from({ length: 200 }, (_, n) => `op/${n}`)];
  const functions = names.map((name) => declare(["api", "big", name]));
  const source = `const big: any = await api.big;
    await big.x_y(); await big["a/b"](); await big["op/7"](); await big.delete();
    const before = [big.nothing === undefined, big["x-y"] === undefined, big.a_b === undefined, String(big.toString === Object.prototype.toString)];
    await big.delete_tool(); await big.é_(); await big.op_8();
    return [...before, "op_9" in big, Object.keys(big).length];`;
  const { calls, end } = await run(source, { functions });
  expect(calls.map(({ name }) => name.slice(8))).toEqual(["x/y", "a/b", "op/7", "delete", "delete", "é!", "op/8"]);
  expect(end.value).toEqual([true, true, true, "true", true, 205]);
});
