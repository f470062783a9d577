import { rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { generateKeyPair, UnsecuredJWT } from "jose";
import { signatureHeaders } from "../../../activities/reports/webhook.ts";
import { checkHandlerOptions } from "../../../client/http/options.ts";
import { UserLimits } from "../../../client/http/rate-limit.ts";
import { placeOf } from "../../../client/http/reach.ts";
import { createSignIn } from "../../../client/http/sign-in.ts";
import { connect } from "../../../client/index.ts";
import { readPrompt } from "../../../client/media/index.ts";
import { trustFolder } from "../../../core/host/files/trusted-folders.ts";
import { tempFolder } from "../../support/basics.ts";
import { serveIssuer } from "../../support/issuer.ts";

const bearing = (token: string) => new Request("http://localhost/", { headers: { authorization: `Bearer ${token}` } });

describe("a JWT", () => {
  let provider: Awaited<ReturnType<typeof serveIssuer>>;
  const jwt = (more = {}) => ({ issuer: provider.issuer, audience: provider.audience, ...more });
  beforeAll(async () => void (provider = await serveIssuer()));

  test.each([
    [{}, { roles: ["approver"] }, true],
    [{}, { roles: ["approvers", 7] }, false],
    [{}, { roles: "not-approver" }, false],
    [{ rolesClaim: "scope" }, { scope: "openid approver" }, true],
    [{ rolesClaim: "realm_access.roles" }, { realm_access: { roles: ["approver"] } }, true],
    [{ rolesClaim: "https://app.example/roles" }, { "https://app.example/roles": ["approver"] }, true],
    [{ rolesClaim: "groups" }, { roles: ["approver"] }, false],
  ])("under %j, %j names an approver: %s", async (options, claims, isApprover) => {
    const signIn = await createSignIn({ jwt: jwt(options) });
    expect(await signIn(bearing(await provider.sign({ sub: "ada", ...claims })))).toEqual({ user: "ada", isApprover });
  });

  test("is refused unless its signature, issuer, audience, times and subject are all good", async () => {
    const signIn = await createSignIn({ jwt: jwt({ jwksUrl: `${provider.issuer}/keys` }) });
    const ada = { sub: "ada" };
    const now = Math.floor(Date.now() / 1000);
    const stranger = await generateKeyPair("ES256");
    const bad = await Promise.all([
      provider.sign({ ...ada, iss: "https://other.example" }),
      provider.sign({ ...ada, aud: "other" }),
      provider.sign({ ...ada, exp: now - 60 }),
      provider.sign({ ...ada, exp: undefined }),
      provider.sign({ ...ada, nbf: now + 3600 }),
      provider.sign({}),
      provider.sign({ sub: "" }),
      provider.sign(ada, stranger.privateKey),
      provider.sign(ada, new Uint8Array(32), "HS256"),
      new UnsecuredJWT({ ...ada, iss: provider.issuer, aud: "agent", exp: now + 60 }).encode(),
      "not-a-token",
      "",
    ]);
    for (const token of bad) await expect(signIn(bearing(token))).rejects.toMatchObject({ status: 401 });
  });

  test("is checked before authenticate sees it, and the operator's token still works", async () => {
    const authenticate = (_, verified) => ({ ...verified, context: { tenant: verified.claims.org } });
    const signIn = await createSignIn({ jwt: jwt(), authenticate, token: "operator" });
    const token = await provider.sign({ sub: "ada", org: "north" });
    expect(await signIn(bearing(token))).toEqual({ user: "ada", isApprover: false, context: { tenant: "north" } });
    await expect(signIn(bearing(`${token}x`))).rejects.toMatchObject({ status: 401 });
    expect(await signIn(bearing("operator"))).toEqual({ user: undefined, isApprover: true });
  });

  test("has an issuer that is checked at the start", async () => {
    const start = (more: object) => createSignIn({ jwt: jwt(more) });
    await expect(start({ issuer: `${provider.issuer}/` })).rejects.toThrow("calls itself");
    await expect(start({ issuer: `${provider.issuer}/realm` })).rejects.toThrow("it answered 404");
    await expect(start({ jwksUrl: `${provider.issuer}/none` })).rejects.toThrow("Cannot get the issuer's keys");
    await expect(start({ jwksUrl: "file:///keys.json" })).rejects.toThrow("must be an https URL");
  });
});

test.each([{}, true, { user: "" }, { user: 7 }, { name: "ada" }])(
  "%j from authenticate does not pass for the operator",
  async (found) => {
    const signIn = await createSignIn({ authenticate: () => found as never });
    await expect(signIn(bearing("x"))).rejects.toThrow("no valid user");
  },
);

test("a handler needs a way to sign in, and origins that are whole", () => {
  expect(() => checkHandlerOptions({})).toThrow("Nobody could sign in");
  const originsOf = (origin: string) => checkHandlerOptions({ token: "t", origins: [origin] }).origins;
  expect(originsOf("https://App.example:443/")).toEqual(["https://app.example"]);
  for (const origin of ["*", "null", "app.example", "https://*.example", "https://app.example/page"])
    expect(() => originsOf(origin)).toThrow("is no origin");
});

test("any name gets a folder of its own, right under the workspaces", () => {
  const workspaces = tempFolder();
  const served = { options: {}, workspace: "/served", workspaces } as never;
  const names = ["ada", "Ada", "a/b", "a_b", "..", "../ada", ".", "é", "e\u0301", "字".repeat(255), ".git", ".env"];
  const folders = names.map((user) => placeOf(served, { user, isApprover: false }).workspace!);
  expect(new Set(folders.map((folder) => folder.toLowerCase())).size).toBe(names.length);
  expect(new Set(folders.map(dirname))).toEqual(new Set([workspaces]));
});

test("a user's session runs the served folder's servers and extensions, from that folder", async () => {
  const configOf = (name: string) =>
    JSON.stringify({ mcp_servers: { [name]: { command: "node", args: ["server.js"] } } });
  const project = tempFolder({ ".perdure/config.json": configOf("shop"), ".perdure/extensions/guard.ts": "" });
  const workspace = tempFolder({ ".mcp.json": configOf("uploaded") });
  await using perdure = await connect({ env: { PERDURE_HOME: tempFolder() } });
  const outlook = async () => (await perdure.outlook({ workspace, project, user: "ada" })).settings;
  expect((await outlook()).extensions).toEqual([]);
  trustFolder(perdure.home, project);
  const { mcp_servers, extensions } = await outlook();
  expect(mcp_servers).toEqual({ shop: expect.objectContaining({ cwd: project }) });
  expect(extensions).toEqual([join(project, ".perdure/extensions/guard.ts")]);
});

test("a CSV file that is sent as a document is read as text", async () => {
  const data = `data:text/csv;base64,${Buffer.from("name\r\nZo\xeb\r\n", "latin1").toString("base64")}`;
  const { content } = await readPrompt([{ type: "document", data }], { saveMedia: async () => "" });
  expect(content).toEqual([{ type: "text", text: '<file path="attachment">\nname\nZoë\n</file>' }]);
});

describe("a user's limits", () => {
  test("give requests back evenly, and are no other user's", () => {
    const limits = new UserLimits(2);
    for (const now of [0, 0]) limits.enter("ada", now)();
    expect(() => limits.enter("ada", 10_500)).toThrow("Try again in 20 s");
    limits.enter("bob", 10_000)();
    limits.enter("ada", 30_000)();
    expect(() => limits.enter("ada", 30_000)).toThrow("2 requests a minute");
  });

  test("count what is open", () => {
    const limits = new UserLimits();
    const open = Array.from({ length: 100 }, () => limits.enter("ada", 0));
    expect(() => limits.enter("ada", 0)).toThrow("100 requests and streams open");
    open[0]();
    expect(() => limits.enter("ada", 0)).not.toThrow();
  });
});

test("a webhook's signature is that of the Standard Webhooks test vector, once for each key", () => {
  const key = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
  const sign = (secret: string) =>
    signatureHeaders(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", '{"test": 2432232314}', 1614265330_000);
  const expected = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
  expect(sign(key)).toMatchObject({ "webhook-timestamp": "1614265330", "webhook-signature": expected });
  expect(sign(`whsec_${"A".repeat(32)} ${key}\r\n`)["webhook-signature"].split(" ")).toEqual([
    expect.stringMatching(/^v1,/),
    expected,
  ]);
  for (const secret of ["", "password", "whsec_short"]) expect(() => sign(secret)).toThrow("malformed");
});

test("servers with separate homes and one store keep a user's files in one folder, for as long as it is there", async () => {
  const homes = [tempFolder(), tempFolder()];
  const servers = [await connect({ env: { PERDURE_HOME: homes[0] } })];
  symlinkSync(join(homes[0], "store.db"), join(homes[1], "store.db"));
  servers.push(await connect({ env: { PERDURE_HOME: homes[1] } }));
  const first = await servers[0].workspacesFolder();
  expect(await servers[1].workspacesFolder()).toBe(first);
  rmSync(first, { recursive: true });
  expect([await servers[1].workspacesFolder(), await servers[0].workspacesFolder()].map(dirname)).toEqual([
    homes[1],
    homes[1],
  ]);
  for (const server of servers) await server.close();
});
