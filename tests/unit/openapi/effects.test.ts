import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { createDriver } from "../../support/driver.ts";
import { untilCrash } from "../../support/host.ts";
import { serve } from "../web/support.ts";
import { answer, documentOf, json, offer } from "./support.ts";

const order = json({ type: "object", properties: { id: { type: "integer" } }, required: ["id"] });
const key = { name: "Idempotency-Key", in: "header", required: true, schema: { type: "string", format: "uuid" } };
const SHOP = documentOf({
  "/orders": {
    get: { operationId: "orders/last", responses: { 200: order } },
    post: { operationId: "create", requestBody: order, responses: { 201: order } },
  },
  "/payments": { post: { operationId: "pay", parameters: [key] } },
});

test.each([
  ["orders/last", 429, {}, { name: "TransientError", beforeEffect: true, retryAfterMs: 1000 }],
  ["create", 429, { "retry-after": "7" }, { name: "TransientError", beforeEffect: true, retryAfterMs: 7000 }],
  ["create", 403, { "retry-after": "7" }, { name: "TransientError", beforeEffect: true, retryAfterMs: 7000 }],
  ["pay", 503, { "retry-after": "7" }, { name: "TransientError", beforeEffect: false, retryAfterMs: 7000 }],
  ["create", 503, { "retry-after": "7" }, { name: "ToolError", code: 503 }],
  ["orders/last", 502, {}, { name: "TransientError", retryAfterMs: undefined }],
  ["orders/last", 404, {}, { name: "ToolError", code: 404, body: { why: "no" } }],
  ["create", 303, { location: "/busy" }, { name: "OutcomeUnknown" }],
  ["create", 301, { location: "/list" }, { code: "BAD_RESULT" }],
])("%s, answered with %i and %j", async (name, status, headers, expected) => {
  const server = await serve((response, { url }) =>
    answer(response, { why: "no" }, { "/busy": 429, "/list": 200 }[url!] ?? status, headers),
  );
  await expect((await offer(SHOP, { base_url: server.url })).call(name)).rejects.toMatchObject(expected);
});

test("a conflict says nothing of an earlier attempt with the same key", async () => {
  const server = await serve((response) => answer(response, {}, 409));
  const { call } = await offer(SHOP, { base_url: server.url });
  await expect(call("pay")).rejects.toMatchObject({ code: 409 });
  await expect(call("pay", {}, { recovering: true })).rejects.toMatchObject({
    name: "TransientError",
    beforeEffect: false,
  });
});

test("in scripts, calls are typed, planned, made once, and amended", async () => {
  const server = await serve((response) => {
    const { body } = server.requests.at(-1)!;
    answer(response, body === '{"id":0}' ? { field: "id" } : { id: 7 }, body === '{"id":0}' ? 422 : 200);
  });
  const api = await offer(SHOP, { base_url: server.url });
  const driver = await createDriver(api.tools);
  const spec = join(api.session.workspace, "api/spec.json");
  const start = () => driver.session({}, { openapi: { shop: { spec } } }, api.session.workspace);
  const posts = () => server.requests.splice(0).filter(({ method }) => method === "POST");
  const session = await start();

  expect((await session.run("return (await api.shop.orders_last()).total")).error.name).toBe("TypeCheckError");
  expect((await session.run('return api.shop["orders/last"]()', { yes: false })).value).toEqual({ id: 7 });
  const refused = await session.run("return api.shop.create({ body: { id: 0 } }).catch((e) => [e.code, e.body])");
  expect(refused.value).toEqual([422, { field: "id" }]);
  expect((await session.run('await write_file({ path: "api/spec.json", content: "" })')).error.name).toBe("Denied");
  posts();

  const job =
    "const { id } = await api.shop.orders_last(); await api.shop.create({ body: { id } }); await api.shop.pay();";
  expect((await session.planScript(job)).calls).toMatchObject([
    { arguments: { body: { id: 7 } }, firm: true },
    { tool: "api.shop.pay" },
  ]);
  expect(posts()).toEqual([]);
  await session.run(`${job} throw new Error("bug");`);
  expect((await session.run(`// @amend\n${job}`)).state).toBe("completed");
  expect(posts()).toHaveLength(2);

  const crashed = async (source) => {
    const own = await start();
    await untilCrash(own.run(source, { services: driver.dyingAt("after-effect") }));
    return own.drive();
  };
  expect((await crashed("await api.shop.create({ body: { id: 1 } })")).error.name).toBe("OutcomeUnknown");
  expect(posts()).toHaveLength(1);
  expect((await crashed("await api.shop.pay()")).state).toBe("completed");
  const keys = posts().map(({ headers }) => headers["idempotency-key"]);
  expect(keys).toEqual([expect.stringMatching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/), keys[0]]);
}, 60_000);
