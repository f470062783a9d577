import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { logIn } from "../../../client/config/mcp-login.ts";
import { resolveServer } from "../../../core/host/mcp/resolve.ts";
import { mcpServer } from "../../../core/settings/mcp.ts";
import { hoistMcpSecrets } from "../../../core/host/mcp/secrets.ts";
import { tempFolder } from "../../support/basics.ts";
import { oauthServer } from "../../support/mcp/oauth-server.ts";
import { openSession } from "../../support/mcp/source.ts";
import { startProxy, viaProxy } from "../../support/proxy.ts";

const logInTo = (settings: object, home: string, visit = (page: URL): unknown => fetch(page)) =>
  logIn(resolveServer("s", mcpServer.parse(settings), { env: {}, workspace: home }), home, visit);

test("a login serves sessions, is renewed unattended, and is asked for again once revoked", async () => {
  const { settings, state } = await oauthServer();
  const home = tempFolder();
  expect((await openSession({ s: settings }, { home })).offer.missing?.[0]?.reason).toContain("perdure mcp login s");

  await logInTo(settings, home);
  const files = readdirSync(join(home, "mcp"));
  expect(files.map((file) => statSync(join(home, "mcp", file)).mode & 0o777)).toEqual([0o600]);
  const { call } = await openSession({ s: settings }, { home });

  state.access = "expired";
  expect(await Promise.all(["a", "b", "c"].map((value) => call("echo", { value })))).toEqual(["a", "b", "c"]);
  expect(state.refreshes).toBe(1);

  Object.assign(state, { access: "expired", down: true });
  await expect(call("echo")).rejects.toMatchObject({ name: "TransientError", beforeEffect: true });
  state.down = false;
  expect(await call("echo", { value: "d" })).toBe("d");

  Object.assign(state, { access: "revoked", refresh: "revoked" });
  await expect(call("echo")).rejects.toThrow("perdure mcp login s");
});

test("a login and a session reach their server through a proxy", async () => {
  const settings = { url: viaProxy((await oauthServer()).settings.url) };
  const [home, down, up] = [tempFolder(), await startProxy(503), await startProxy()];
  const server = resolveServer("s", mcpServer.parse(settings), { env: down.env, workspace: home });
  await expect(logIn(server, home, () => {})).rejects.toThrow(`the proxy at ${down.host} answered 503`);
  const { offer } = await openSession({ s: settings }, { home, env: up.env });
  expect(offer.missing?.[0]?.reason).toContain("wants a login");
  expect(up.targets).not.toEqual([]);
});

test("a token goes only to the address that it is for", async () => {
  const { settings } = await oauthServer();
  const home = tempFolder();
  await logInTo(settings, home);
  const { offer } = await openSession({ s: { url: `${settings.url}-other` } }, { home });
  expect(offer.missing?.[0]?.reason).toContain("wants a login");
});

test("a return with another state is turned away, and a configured client is used", async () => {
  const { settings, state } = await oauthServer();
  let status = 0;
  await logInTo({ ...settings, oauth: { clientId: "mine" } }, tempFolder(), async (page) => {
    status = (await fetch(`${page.searchParams.get("redirect_uri")}?code=stale&state=other`)).status;
    await fetch(page);
  });
  expect([status, state.clientId]).toEqual([400, "mine"]);
});

test("a refused login says so, and keeps the one before", async () => {
  const { settings, state } = await oauthServer();
  const home = tempFolder();
  await logInTo(settings, home);
  state.approves = false;
  await expect(logInTo(settings, home)).rejects.toThrow('Cannot log in to "s": access_denied');
  expect((await openSession({ s: settings }, { home })).offer.missing).toEqual([]);
});

test("a local program has no login", async () => {
  await expect(logInTo({ command: "server" }, tempFolder())).rejects.toMatchObject({ name: "UsageError" });
});

test("after a call that needs more rights, the next login asks for them", async () => {
  const { settings, state } = await oauthServer();
  const [home, server] = [tempFolder(), { ...settings, oauth: { scope: "read" } }];
  await logInTo(server, home);
  const { call } = await openSession({ s: server }, { home });
  state.needs = "write";
  await expect(call("echo")).rejects.toThrow("the scope write. To grant it, run `perdure mcp login s`");
  await logInTo(server, home);
  expect([await call("echo", { value: "a" }), state.scope]).toEqual(["a", "read write"]);
});

const ROBOT = { grant: "client_credentials", client_id: "robot", client_secret: "open-sesame" };

test("client credentials get a token with nobody at hand, renew it, and widen its scope", async () => {
  const { settings, state } = await oauthServer();
  const home = tempFolder();
  const { call } = await openSession({ s: { ...settings, oauth: { ...ROBOT, scope: "read" } } }, { home });
  state.access = "expired";
  expect(await Promise.all(["a", "b"].map((value) => call("echo", { value })))).toEqual(["a", "b"]);
  expect(state.grants).toBe(2);

  Object.assign(state, { needs: "write", down: true });
  await expect(call("echo")).rejects.toMatchObject({ name: "TransientError", beforeEffect: true });
  state.down = false;
  expect([await call("echo", { value: "c" }), state.scope]).toEqual(["c", "read write"]);
  for (const file of readdirSync(join(home, "mcp"))) {
    expect(readFileSync(join(home, "mcp", file), "utf8")).not.toContain("open-sesame");
  }
});

test.each([
  [{ client_secret: "mistyped" }, "invalid_client"],
  [{ issuer: "https://login.example" }, '"oauth.issuer" names another'],
  [{ private_key: "not a key" }, "in PEM form"],
])("client credentials with %j get no token, and borrow none", async (change, reason) => {
  const { settings, state } = await oauthServer();
  const home = tempFolder();
  await openSession({ s: { ...settings, oauth: ROBOT } }, { home });
  const { offer } = await openSession({ s: { ...settings, oauth: { ...ROBOT, ...change } } }, { home });
  expect([offer.missing?.[0]?.reason, state.grants]).toEqual([expect.stringContaining(reason), 1]);
});

test("a grant's secrets are not stored, and one that lacks them is refused", () => {
  const url = "https://a.example";
  const idp = { id_token: "HIDE", idp_token_url: url, idp_client_id: "a", idp_client_secret: "HIDE" };
  const server = mcpServer.parse({ url, oauth: { ...ROBOT, ...idp, client_secret: "HIDE", private_key: "HIDE" } });
  expect(JSON.stringify(hoistMcpSecrets({ server }).servers)).not.toContain("HIDE");
  expect(() => mcpServer.parse({ url, oauth: { grantType: "client_credentials" } })).toThrow("client_id");
});

test("a login, and a shared server's connection, belong to one user", async () => {
  const { settings } = await oauthServer();
  const home = tempFolder();
  const refusalFor = async (user?: string) =>
    (await openSession({ s: { ...settings, shared: true } }, { home, workspace: home, user })).offer.missing?.[0]
      ?.reason;
  await logInTo(settings, home);
  expect(await refusalFor()).toBeUndefined();
  expect(await refusalFor("alice")).toContain("perdure mcp login s --user alice");

  const hers = resolveServer("s", mcpServer.parse(settings), { env: {}, workspace: home, user: "alice" });
  await logIn(hers, home, (page) => void fetch(page));
  expect(await refusalFor("alice")).toBeUndefined();
  expect(await refusalFor("bob")).toContain("--user bob");
});
