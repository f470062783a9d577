import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { z } from "zod";
import { validateArguments } from "../../activities/engine/validation.ts";
import { readCall } from "../../activities/providers/calls.ts";
import { customTool } from "../../activities/tools/extensions/custom-tool.ts";
import { fitAnswer } from "../../client/sessions/fit-answer.ts";
import { rewriteLines } from "../../core/host/network/lines.ts";
import { exactInteger, parseJson, quoteLongIntegers } from "../../core/json.ts";
import { withLongIntegersAs } from "../../sandbox/long-integers.ts";
import { callContext, sessionContext } from "../support/tool-context.ts";
import { declare, object, refusalOf, valueOf } from "./sandbox/harness.ts";

const ID = "1234567890123456789";

describe("reading JSON", () => {
  test.each([
    [ID, ID],
    [`{"a": [-${ID} ,\n${ID}\n]}`, { a: [`-${ID}`, ID] }],
    ["[9007199254740991, 9007199254740992]", [9007199254740991, "9007199254740992"]],
    [`[0.${ID}, ${ID}.5, ${ID}e2, 1e-${ID}]`, [Number(`0.${ID}`), Number(ID), Number(`${ID}e2`), 0]],
    [String.raw`["\\", ${ID}, "\"[${ID}]"]`, ["\\", ID, `"[${ID}]`]],
  ])("%s", (text, value) => expect(parseJson(text)).toEqual(value));

  test.each([`{${ID}: 1}`, `0${ID}`, `+${ID}`])("%s is still no JSON", (text) => {
    expect(() => parseJson(text)).toThrow("JSON");
  });

  test("every integer keeps its digits, beside any text", () => {
    const text = fc.string({ unit: fc.constantFrom('"', "\\", ID, ",", "]", " ") });
    const property = fc.property(text, fc.bigInt(), (before, integer) => {
      expect(parseJson(`[${JSON.stringify(before)},${integer}]`)).toEqual([before, exactInteger(integer)]);
    });
    fc.assert(property, { seed: 1 });
  });

  test("a stream of lines, wherever its chunks end", async () => {
    const bytes = [...Buffer.from(`{"é":${ID}}\r\n[${ID}]`)].map((byte) => Uint8Array.of(byte));
    const response = new Response((ReadableStream as any).from(bytes));
    expect(await rewriteLines(response, quoteLongIntegers).text()).toBe(`{"é":"${ID}"}\r\n["${ID}"]`);
  });

  test("a model's arguments, and a person's answer", () => {
    expect(readCall("1", "get", `{"id": ${ID}}`, false).input).toEqual({ id: ID });
    expect(fitAnswer(ID, object({ id: { type: "integer" } }))).toEqual({ id: ID });
    expect(fitAnswer(`{"id": ${ID}}`, object({ id: { type: "number" } }))).toEqual({ id: ID });
  });
});

describe("passing one back", () => {
  test("it is a number only where the schema wants one and takes no text", () => {
    const schema = {
      $defs: { node: object({ id: { type: ["integer", "null"] }, next: { $ref: "#/$defs/node" } }) },
      ...object({
        node: { $ref: "#/$defs/node" },
        ids: { items: { type: "number" } },
        either: { type: ["integer", "string"] },
      }),
    };
    const args = { node: { id: ID, next: { id: ID } }, ids: [ID, "12"], either: ID, other: ID };
    expect(withLongIntegersAs(() => 0, args, schema)).toEqual({
      ...args,
      node: { id: 0, next: { id: 0 } },
      ids: [0, "12"],
    });
  });

  test("validation takes it for a number, with its bounds", async () => {
    const schema = object({ id: { type: "integer", minimum: 1 } });
    expect(await validateArguments(schema, { id: ID })).toBeUndefined();
    expect(await validateArguments(schema, { id: `-${ID}` })).toContain("must be >= 1");
    expect(await validateArguments(schema, { id: "12" })).toContain("must be integer");
  });

  test("a custom tool gets and returns bigints", async () => {
    const input = z.object({ ids: z.array(z.bigint()), parent: z.union([z.bigint(), z.literal("none")]) });
    const run = ({ ids, parent }: any) => [...ids, parent].map((id) => id + 1n);
    const tool = customTool({ name: "next", description: "Next", effects: [], input, run }, "test");
    const call = (args: any) => tool.run(args, callContext(sessionContext()));
    expect(await call({ ids: [ID, 1], parent: ID })).toEqual(["1234567890123456790", 2, "1234567890123456790"]);
    await expect(call({ ids: [1.5], parent: "none" })).rejects.toThrow('Invalid arguments: "ids.0"');
  });
});

describe("in a script", () => {
  const functions = [declare("get", object({ id: { type: "integer" } })), declare("web_fetch")];

  test("JSON.parse and fetch keep the digits", async () => {
    const answer = () => ({ status: 200, headers: {}, body: btoa(`{"id":${ID}}`) });
    const source = `return [JSON.parse('[${ID}]'), await (await fetch("http://127.0.0.1/")).json(), JSON.parse("1", (_, n) => n + 1)]`;
    expect(await valueOf(source, { functions, answer })).toEqual([[ID], { id: ID }, 2]);
  });

  test("a stored number stays a number", async () => {
    let stored: unknown;
    const answer = ({ name, args }: any) => (name === "store" ? void (stored = args) : stored);
    expect(await valueOf('await store("n", 1e18); return typeof (await load("n"))', { answer })).toBe("number");
  });

  test("it is written as text or as a bigint, and a literal that would be rounded is refused", async () => {
    const source = `return [await get({ id: "${ID}" }), await get({ id: ${ID}n }), 1000000000000000000000]`;
    expect(await valueOf(source, { functions })).toEqual([{ id: ID }, { id: ID }, 1e21]);
    expect(await refusalOf(`await get({ id: ${ID} })`, { functions })).toContain(`Write "${ID}"`);
    expect(await refusalOf('await get({ id: "12" })', { functions })).toContain("not assignable");
  });
});
