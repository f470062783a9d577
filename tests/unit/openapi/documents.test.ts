import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { validateArguments } from "../../../activities/engine/validation.ts";
import { signatureOf } from "../../../sandbox/typescript/signature.ts";
import { tempFolder } from "../../support/basics.ts";
import { serve } from "../web/support.ts";
import { answer, documentOf, json, newSource, offer } from "./support.ts";

const BASE = { base_url: "http://localhost" };
const giving = (schema) => ({ get: { responses: { 200: json(schema) } } });
const resultType = (tool) => signatureOf(tool, "f", false).gives;
const reasons = (missing) => Object.fromEntries(missing.map(({ name, reason }) => [name, reason]));

test("a name does not depend on the order of the document", async () => {
  const paths = Object.entries({
    "/pets/{petId}/toys": { get: {} },
    "/a-b": { get: {} },
    "/a_b": { get: {} },
    "/c": { get: {}, put: { operationId: "get_c" } },
    "/d": { get: { operationId: "same" }, put: { operationId: "same" } },
  });
  const named = async (entries) => {
    const { tools } = await offer(documentOf(Object.fromEntries(entries)), BASE);
    return Object.fromEntries(tools.map(({ path, description }) => [path[2], description]));
  };
  const names = await named(paths);
  expect(Object.keys(names)).toHaveLength(7);
  expect(names).toMatchObject({ get_pets_by_petId_toys: "GET /pets/{petId}/toys", get_c: "PUT /c" });
  expect(await named(paths.toReversed())).toEqual(names);
});

test("a broken part costs only its operation", async () => {
  const paths = {
    "/good": { get: {}, put: "soon" },
    "/dangling": giving({ $ref: "#/components/schemas/Gone" }),
    "/circle": { get: { parameters: [{ $ref: "#/loop" }] } },
    "/nameless": { get: { parameters: [{ in: "query" }] } },
    "/item": 7,
  };
  const { names, missing } = await offer(documentOf(paths, { loop: { $ref: "#/loop" } }), BASE);
  expect(names).toEqual(["get_good"]);
  expect(reasons(missing)).toEqual({
    "api.shop.put_good": expect.stringContaining("In PUT /good, its description is malformed"),
    "api.shop.get_dangling": expect.stringContaining("#/components/schemas/Gone points to nothing"),
    "api.shop.get_circle": expect.stringContaining("leads back to itself"),
    "api.shop.get_nameless": expect.stringContaining("parameters.0.name is malformed"),
    "api.shop./item": expect.stringContaining("an object was expected"),
  });
});

test.each([
  ["", 'no "openapi: 3.x"'],
  ["<html>Log in</html>", 'no "openapi: 3.x"'],
  ['{"openapi": "3.0.0",', "neither JSON nor YAML"],
  ["openapi: 3.1.0\n", "no operations"],
])("a document of %j is refused with its cause", async (text, cause) => {
  const { missing } = await offer({}, BASE, { files: { "api/spec.json": text } });
  expect(reasons(missing)).toEqual({ "api.shop": expect.stringContaining(cause) });
});

test("a file's references stay in its folder, and an edit of any part is seen", async () => {
  const references = { in: "parts/pet.yaml#/Pet", up: "../out.json", link: "link.json", web: "http://localhost/x" };
  const paths = Object.fromEntries(Object.entries(references).map(([name, $ref]) => [`/${name}`, giving({ $ref })]));
  const folder = tempFolder({
    "out.json": '{"type": "string"}',
    "api/spec.json": JSON.stringify(documentOf(paths, { tag: { type: "boolean" } })),
    "api/parts/pet.yaml":
      "Pet: { properties: { a: { $ref: '#/Age' }, b: { $ref: '../spec.json#/tag' } } }\nAge: { type: number }",
  });
  symlinkSync(join(folder, "out.json"), join(folder, "api/link.json"));
  const source = newSource();
  const load = () => offer({}, { ...BASE, spec: join(folder, "api/spec.json") }, { source });
  const { tools, missing } = await load();
  expect(tools.map(resultType)).toEqual(["Promise<{a?: number, b?: boolean}>"]);
  expect(missing.map(({ reason }) => reason)).toEqual(
    Array(3).fill(expect.stringContaining("outside the document's folder")),
  );
  expect((await load()).tools[0].input).toBe(tools[0].input);
  writeFileSync(join(folder, "api/parts/pet.yaml"), "Pet: { type: string }");
  expect((await load()).tools.map(resultType)).toEqual(["Promise<string>"]);
});

test("a URL's references stay at its origin", async () => {
  const other = await serve((response) => answer(response, { type: "string" }));
  const file = join(tempFolder({ "a.json": "{}" }), "a.json");
  const references = { in: "/pet", far: `${other.url}/pet`, moved: "moved", file: `file://${file}` };
  const paths = Object.fromEntries(Object.entries(references).map(([name, $ref]) => [`/${name}`, giving({ $ref })]));
  const own = await serve((response, { url }) => {
    if (url === "/docs/moved") return answer(response, {}, 302, { location: other.url });
    answer(response, url === "/pet" ? { type: "number" } : documentOf(paths));
  });
  const { tools, missing } = await offer({}, { spec: `${own.url}/docs/openapi` });
  expect(tools.map(resultType)).toEqual(["Promise<number>"]);
  expect(missing.map(({ reason }) => reason)).toEqual(
    Array(3).fill(expect.stringContaining("outside the document's origin")),
  );
  expect(other.requests).toEqual([]);
});

test("YAML may repeat a key, and its aliases may form a circle", async () => {
  const text = `openapi: 3.1
info: { title: a, title: b }
paths:
  /x:
    get:
      responses:
        200:
          content:
            application/json:
              schema: &node { properties: { kind: { type: string, enum: [1, no] }, next: *node } }`;
  const { tools } = await offer({}, BASE, { files: { "api/spec.json": text } });
  expect(tools.map(resultType)).toEqual(['Promise<{kind?: "1"|"no", next?: any}>']);
});

test("arguments are judged as OpenAPI means its schemas", async () => {
  const properties = {
    id: { type: "string", readOnly: true },
    state: { type: "string", enum: ["a"], nullable: true },
    count: { type: "integer", minimum: "0", exclusiveMinimum: true },
    either: { oneOf: [{ type: "number" }, { type: "integer" }] },
  };
  const post = { requestBody: json({ type: "object", properties, required: ["id", "count"] }) };
  const { tools } = await offer(documentOf({ "/x": { post } }), BASE);
  const problem = (body) => validateArguments(tools[0].input, { body });
  expect(await problem({ state: null, count: 1, either: 1 })).toBeUndefined();
  expect(await problem({ count: 0 })).toMatch('"body.count" must be > 0');
  expect(await problem({})).toMatch('"body.count" is required');
});

test("a function's schema stays small when every schema leads to every other", async () => {
  const to = (index) => ({ $ref: `#/s/S${index % 3000}` });
  const schemas = Array.from({ length: 3000 }, (_, n) => [`S${n}`, { properties: { a: to(n + 1), b: to(n * 7) } }]);
  const { tools } = await offer(documentOf({ "/x": giving(to(1)) }, { s: Object.fromEntries(schemas) }), BASE);
  expect(JSON.stringify(tools[0].output).length).toBeLessThan(25_000);
  expect(resultType(tools[0])).toMatch(/^Promise<\{a\?: /);
});
