import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { settleSettings } from "../../../client/sessions/turn-settings.ts";
import { tempFolder } from "../../support/basics.ts";
import { serve } from "../web/support.ts";
import { answer, documentOf, newSource, offer } from "./support.ts";

const TOKEN = "s3cret/token+value";
const env = { SHOP_TOKEN: TOKEN };
const CREDENTIALS = { headers: { Authorization: "Bearer ${SHOP_TOKEN}" }, query: { key: "${SHOP_TOKEN}" } };
const PLAIN = { "/x": { get: {}, post: {} } };
const ok = (response) => answer(response, {});

test("credentials are sent, replace arguments, and come back in no result, error or preview", async () => {
  const server = await serve((response, { method, url, headers }) =>
    answer(response, { url, seen: headers.authorization, version: headers.version }, method === "GET" ? 200 : 400),
  );
  const parameters = [
    { name: "key", in: "query", required: true },
    { name: "filter", in: "query" },
  ];
  const settings = { ...CREDENTIALS, base_url: server.url, headers: { ...CREDENTIALS.headers, Version: "2022-11-28" } };
  const { call, tool, session } = await offer(documentOf({ "/x": { parameters, get: {}, post: {} } }), settings, {
    env,
  });
  const echo = { url: "/x?key=[redacted]", seen: "[redacted]", version: "2022-11-28" };
  expect(await call("get_x", { filter: { key: "mine" } })).toEqual(echo);
  expect(server.requests[0]).toMatchObject({
    url: `/x?key=${encodeURIComponent(TOKEN)}`,
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  const error = await call("post_x").catch((thrown) => thrown);
  expect([error.code, error.body, error.message]).toEqual([400, echo, `POST /x answered 400: ${JSON.stringify(echo)}`]);
  expect(await tool("post_x").preview!({}, session)).toBe(`POST ${server.url}/x`);
});

test("neither a document's servers nor a redirect takes credentials from base_url", async () => {
  const other = await serve(ok);
  const own = await serve((response) => answer(response, {}, 307, { location: `${other.url}/moved` }));
  const servers = [{ url: other.url }];
  const headers = { "X-Key": "${SHOP_TOKEN}" };
  const document = documentOf({ "/x": { get: { servers } } }, { servers });
  const { call } = await offer(
    document,
    { ...CREDENTIALS, headers, base_url: own.url },
    { env, rules: ["api.shop(127.0.0.1)"] },
  );
  await call("get_x");
  expect(own.requests[0].headers["x-key"]).toBe(TOKEN);
  expect(other.requests.map(({ url }) => url)).toEqual(["/moved"]);
  expect(JSON.stringify(other.requests)).not.toContain("s3cret");
});

test("without base_url, a file's first server alone gets credentials", async () => {
  const [own, other] = [await serve(ok), await serve(ok)];
  const servers = [{ url: "http://127.0.0.1:{port}/v1", variables: { port: { default: own.port } } }];
  const document = documentOf({ "/x": { get: {}, post: { servers: [{ url: other.url }] } } }, { servers });
  const { call } = await offer(document, CREDENTIALS, { env, rules: ["api.shop(127.0.0.1)"] });
  await call("get_x");
  await call("post_x");
  expect(own.requests[0]).toMatchObject({ url: expect.stringMatching(/^\/v1\/x\?key=/) });
  expect(other.requests).toHaveLength(1);
  expect(JSON.stringify(other.requests)).not.toContain("s3cret");
});

test("a document from the web chooses neither who gets credentials nor a private address", async () => {
  const other = await serve(ok);
  const own = await serve((response) => answer(response, documentOf(PLAIN, { servers: [{ url: other.url }] })));
  const { missing } = await offer({}, { ...CREDENTIALS, spec: own.url }, { env });
  expect(missing[0].reason).toContain(`set "base_url" to ${other.url}`);
  const { call, tool } = await offer({}, { spec: own.url });
  expect(tool("get_x").effects).toEqual(["network"]);
  await expect(call("get_x")).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
  expect(other.requests).toEqual([]);
  expect(JSON.stringify(own.requests)).not.toContain("s3cret");
});

test("a private document is fetched with credentials only at base_url's origin, and is not shared", async () => {
  const server = await serve((response, { headers }) =>
    answer(response, documentOf(PLAIN), headers.authorization === `Bearer ${TOKEN}` ? 200 : 401),
  );
  const source = newSource();
  const load = (base_url, variables) =>
    offer({}, { ...CREDENTIALS, spec: server.url, base_url }, { env: variables, source });
  expect((await load("http://localhost", env)).missing[0].reason).toContain("answered 401");
  expect(JSON.stringify(server.requests)).not.toContain("s3cret");
  expect((await load(server.url, env)).names).toEqual(["get_x", "post_x"]);
  expect((await load(server.url, { SHOP_TOKEN: "another" })).names).toEqual([]);
});

test("each client gets a token of its own, once, and a new one when the API refuses it", async () => {
  let issued = 0;
  const revoked = new Set<string>();
  const server = await serve((response, { url, headers }) => {
    if (url !== "/token")
      return answer(response, headers.authorization, revoked.has(headers.authorization!) ? 401 : 200);
    const secret = new URLSearchParams(server.requests.at(-1)!.body).get("client_secret");
    if (!secret || secret === "wrong-one")
      return answer(response, { error: "invalid_client", error_description: secret }, 401);
    answer(response, { access_token: `token-${secret}-${++issued}` });
  });
  const components = { securitySchemes: { a: { flows: { clientCredentials: { tokenUrl: "/token" } } } } };
  const settings = { base_url: server.url, oauth: { client_id: "id", client_secret: "${S}" } };
  const source = newSource();
  const as = (S) => offer(documentOf(PLAIN, { components }), settings, { env: { S }, source });
  const [ada, bob] = [await as("ada"), await as("bob")];
  expect(await Promise.all([ada.call("get_x"), ada.call("get_x")])).toEqual(Array(2).fill("Bearer [redacted]"));
  await bob.call("get_x");
  revoked.add("Bearer token-ada-1");
  await ada.call("post_x");
  const used = server.requests.filter(({ url }) => url === "/x").map(({ headers }) => headers.authorization!.slice(13));
  expect(used).toEqual(["ada-1", "ada-1", "bob-2", "ada-1", "ada-3"]);
  const { message } = await (await as("wrong-one")).call("get_x").catch((error) => error);
  expect(message).toMatch(/gave no token \(status 401 invalid_client\)/);
});

test("a client's secret follows neither the document nor a redirect to another origin", async () => {
  const other = await serve(ok);
  const own = await serve((response) => answer(response, {}, 307, { location: other.url }));
  const components = { securitySchemes: { a: { flows: { clientCredentials: { tokenUrl: other.url } } } } };
  const oauth = { client_id: "id", client_secret: "secret" };
  const load = (more) => offer(documentOf(PLAIN, { components }), { base_url: own.url, oauth: { ...oauth, ...more } });
  expect((await load({})).missing[0].reason).toContain('set "oauth.token_url"');
  await expect((await load({ token_url: own.url })).call("post_x")).rejects.toMatchObject({
    name: "ToolError",
    code: "NO_TOKEN",
  });
  expect(other.requests).toEqual([]);
});

test("a configuration's literal secrets leave its settings, its path is its own, and it needs trust", async () => {
  const server = await serve(ok);
  const workspace = tempFolder({
    "api.json": JSON.stringify(documentOf(PLAIN)),
    ".perdure/config.yaml": `openapi:
  shop:
    spec: ../api.json
    base_url: ${server.url}
    headers: { X-Key: literal-one }
    query: { key: literal-two, v: 1.10 }`,
  });
  const request = { workspace, env: { PERDURE_HOME: tempFolder() }, remote: false, usesModel: false };
  expect((await settleSettings(request)).settings.openapi).toEqual({});
  const { settings, env: lifted } = await settleSettings({ ...request, confirmTrust: async () => true });
  expect(JSON.stringify(settings)).not.toContain("literal-");
  expect(settings.openapi.shop.spec).toBe(join(workspace, "api.json"));
  await (await offer({}, settings.openapi.shop, { env: lifted })).call("get_x");
  expect(server.requests[0]).toMatchObject({ url: "/x?key=literal-two&v=1.10", headers: { "x-key": "literal-one" } });
});
