import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { serve } from "../web/support.ts";
import { answer, documentOf, json, offer } from "./support.ts";

const VALUES = ["blue", ["blue", "black"], { R: 100, G: 200 }];

async function served(document, reply = (response) => answer(response, {})) {
  const server = await serve(reply);
  const api = await offer(document, { base_url: `${server.url}/v1/` });
  const sent = async (name, args = {}) => (await api.call(name, args), server.requests.at(-1)!);
  return { ...api, server, sent };
}

const posting = (content) => documentOf({ "/x": { post: { operationId: "op", requestBody: { content } } } });

test.each([
  ["path", undefined, undefined, ["/blue", "/blue,black", "/R,100,G,200"]],
  ["path", "simple", true, ["/blue", "/blue,black", "/R=100,G=200"]],
  ["path", "label", false, ["/.blue", "/.blue,black", "/.R,100,G,200"]],
  ["path", "label", true, ["/.blue", "/.blue.black", "/.R=100.G=200"]],
  ["path", "matrix", false, ["/;c=blue", "/;c=blue,black", "/;c=R,100,G,200"]],
  ["path", "matrix", true, ["/;c=blue", "/;c=blue;c=black", "/;R=100;G=200"]],
  ["query", undefined, undefined, ["?c=blue", "?c=blue&c=black", "?R=100&G=200"]],
  ["query", "form", false, ["?c=blue", "?c=blue,black", "?c=R,100,G,200"]],
  ["query", "spaceDelimited", undefined, ["?c=blue", "?c=blue%20black", "?c=R%20100%20G%20200"]],
  ["query", "pipeDelimited", false, ["?c=blue", "?c=blue%7Cblack", "?c=R%7C100%7CG%7C200"]],
  ["query", "deepObject", true, ["?c=blue", "?c%5B0%5D=blue&c%5B1%5D=black", "?c%5BR%5D=100&c%5BG%5D=200"]],
  ["header", undefined, undefined, ["blue", "blue,black", "R,100,G,200"]],
  ["header", "simple", true, ["blue", "blue,black", "R=100,G=200"]],
  ["cookie", "form", false, ["c=blue", "c=blue,black", "c=R,100,G,200"]],
])("a %s parameter of style %s, explode %s", async (place, style, explode, expected) => {
  const get = { operationId: "op", parameters: [{ name: "c", in: place, style, explode }] };
  const { sent } = await served(documentOf({ [place === "path" ? "/x/{c}" : "/x"]: { get } }));
  const written: unknown[] = [];
  for (const c of VALUES) {
    const { url, headers } = await sent("op", { c });
    written.push(headers.c ?? headers.cookie ?? url!.replace("/v1/x", ""));
  }
  expect(written).toEqual(expected);
});

test("any text arrives as the same text, in its own place", async () => {
  const parameters = [
    { name: "q", in: "query" },
    { name: "r", in: "query", allowReserved: true },
    { name: "c", in: "cookie" },
  ];
  const { sent } = await served(documentOf({ "/x/{id}/y": { get: { operationId: "op", parameters } } }));
  const unit = fc.constantFrom(..."/\\?#&=+%;,. {}$é\n", "..", "%2e", "😀");
  const texts = fc.string({ unit, minLength: 1 }).filter((text) => !/^\.\.?$/.test(text));
  const check = async (text) => {
    const { url, headers } = await sent("op", { id: text, q: text, r: text, c: text });
    const { pathname, searchParams } = new URL(url!, "http://localhost");
    expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", "v1", "x", text, "y"]);
    expect([...searchParams]).toEqual([
      ["q", text],
      ["r", text],
    ]);
    expect(headers.cookie!.split(/[;=]/).map(decodeURIComponent)).toEqual(["c", text]);
  };
  await fc.assert(fc.asyncProperty(texts, check), { seed: 7, numRuns: 40 });
});

test("a value that would leave its place is refused, and nothing is sent", async () => {
  const parameters = [{ name: "X-Note", in: "header" }];
  const { call, server } = await served(documentOf({ "/x/{id}": { delete: { operationId: "op", parameters } } }));
  for (const id of ["", ".", ".."]) await expect(call("op", { id })).rejects.toThrow('"id" is part of the path');
  await expect(call("op", { id: 1, "X-Note": "a\r\nX-Admin: 1" })).rejects.toThrow("HTTP forbids");
  expect(server.requests).toEqual([]);
});

test("parameters that share a name, or are JSON, each reach their place", async () => {
  const parameters = [
    { name: "id", in: "query" },
    { name: "body", in: "query" },
    { name: "filter", in: "query", ...json({ type: "object" }) },
  ];
  const post = { operationId: "op", parameters, requestBody: json({}) };
  const { sent } = await served(documentOf({ "/x/{id}": { post } }));
  const { url, body } = await sent("op", { id: 1, id_query: 2, body_query: 3, filter: { a: 1 }, body: "text" });
  expect([decodeURIComponent(url!), body]).toEqual(['/v1/x/1?id=2&body=3&filter={"a":1}', '"text"']);
});

test("a long integer keeps its digits both ways", async () => {
  const schema = { type: "object", properties: { id: { type: "integer" }, code: { type: "string" } } };
  const text = '{"id":9007199254740993,"code":"9007199254740993"}';
  const { call, server } = await served(posting({ "application/json": { schema } }), (response) => response.end(text));
  const value = { id: "9007199254740993", code: "9007199254740993" };
  expect(await call("op", { body: value })).toEqual(value);
  expect(server.requests[0].body).toBe(text);
});

test("a form follows its encoding", async () => {
  const encoding = { meta: { style: "deepObject" }, ids: { explode: false } };
  const { sent } = await served(posting({ "application/x-www-form-urlencoded": { encoding } }));
  const body = { name: "a&b=c", tags: ["x", "y"], ids: [1, 2], meta: { k: { n: 1 } }, plain: { k: 1 }, none: null };
  expect([...new URLSearchParams((await sent("op", { body })).body)]).toEqual([
    ["name", "a&b=c"],
    ["tags", "x"],
    ["tags", "y"],
    ["ids", "1,2"],
    ["meta[k][n]", "1"],
    ["plain", '{"k":1}'],
  ]);
});

test("multipart carries fields and files, whatever they are called", async () => {
  const schema = { properties: { files: { type: "array", items: { type: "string", format: "binary" } } } };
  const { sent } = await served(posting({ "multipart/form-data": { schema } }));
  const files = ["plain", { base64: btoa("a,b"), filename: 'x"\r\n.csv', content_type: "text/csv" }];
  const { body, headers } = await sent("op", { body: { title: "é", meta: { a: 1 }, files } });
  const form = await new Response(body, { headers: { "content-type": headers["content-type"]! } }).formData();
  expect([form.get("title"), form.get("meta")]).toEqual(["é", '{"a":1}']);
  const [first, second] = form.getAll("files") as File[];
  expect([await first.text(), await second.text(), second.type]).toEqual(["plain", "a,b", "text/csv"]);
  expect(decodeURIComponent(second.name)).toBe('x"\r\n.csv');
});

test("a result is JSON, text, bytes, headers or nothing, as the document says", async () => {
  const giving = (type) => ({ get: { responses: { 200: { content: { [type]: {} } } } }, head: {} });
  const paths = { "/json": giving("application/json"), "/text": giving("text/csv"), "/bytes": giving("image/png") };
  const replies = ["[1]", "[1]", Buffer.from([255, 0]), "", "", "<html>"];
  const { call } = await served(documentOf(paths), (response) =>
    response.writeHead(200, { "content-type": "image/png", "set-cookie": "s=1" }).end(replies.shift()),
  );
  expect(await call("get_json")).toEqual([1]);
  expect(await call("get_text")).toBe("[1]");
  expect(await call("get_bytes")).toEqual({ base64: "/wA=", content_type: "image/png" });
  expect(Object.keys((await call("head_json"))!).filter((name) => /type|cookie/.test(name))).toEqual(["content-type"]);
  expect(await call("get_json")).toBeNull();
  await expect(call("get_json")).rejects.toMatchObject({ code: "BAD_RESULT", message: /not with JSON/ });
});

test("Swagger 2 has lists, bodies, forms and a server", async () => {
  const server = await serve((response) => answer(response, {}));
  const list = (name, collectionFormat) => ({ name, in: "query", type: "array", items: {}, collectionFormat });
  const paths = {
    "/x": {
      get: { parameters: [list("a", undefined), list("b", "multi"), list("c", "pipes")] },
      post: { parameters: [{ name: "pet", in: "body", schema: { $ref: "#/definitions/Pet" } }] },
      put: { parameters: [{ name: "n", in: "formData", type: "integer", required: true }] },
    },
  };
  const place = { host: `127.0.0.1:${server.port}`, basePath: "/v2", schemes: ["http"] };
  const { call } = await offer({ swagger: "2.0", ...place, paths, definitions: { Pet: { required: ["name"] } } });
  await call("get_x", { a: [1, 2], b: [1, 2], c: [1, 2] });
  await call("post_x", { body: { name: "Rex" } });
  await call("put_x", { body: { n: 1 } });
  await expect(call("post_x", { body: {} })).rejects.toThrow('"body.name" is required');
  expect(server.requests.map(({ url, body }) => body || url)).toEqual([
    "/v2/x?a=1,2&b=1&b=2&c=1%7C2",
    '{"name":"Rex"}',
    "n=1",
  ]);
});
