import dns from "node:dns";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, jest, test } from "@jest/globals";
import { fetchVia } from "../../../core/host/network/fetch.ts";
import { proxyFor } from "../../../core/host/network/proxy.ts";
import { startProxy, viaProxy } from "../../support/proxy.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";
import { serve } from "./support.ts";

const lookup = (name: string, _options: object, answer: (error: unknown, found?: unknown) => void) =>
  name === "known.invalid"
    ? answer(null, [{ address: "127.0.0.1", family: 4 }])
    : answer(Object.assign(new Error("no such name"), { code: "ENOTFOUND" }));
jest.unstable_mockModule("node:dns", () => ({ ...dns, lookup }));
const { webFetch } = await import("../../../activities/tools/web/web-fetch.ts");
const { githubApi } = await import("../../../activities/tools/web/github.ts");

describe("the choice of proxy", () => {
  const chosen = (url: string, env: Record<string, string>) => proxyFor(new URL(url), env)?.origin;

  test.each([
    ["https://a.example", { HTTPS_PROXY: "http://s:1", HTTP_PROXY: "http://p:1" }, "http://s:1"],
    ["http://a.example", { HTTPS_PROXY: "http://s:1", HTTP_PROXY: "http://p:1" }, "http://p:1"],
    ["http://a.example", { HTTPS_PROXY: "http://s:1" }, undefined],
    ["https://a.example", { https_proxy: "", HTTP_PROXY: " p:3128 " }, "http://p:3128"],
    ["https://a.example", { https_proxy: "https://low:1", HTTPS_PROXY: "http://up:1" }, "https://low:1"],
  ])("%s with %j goes to %s", (url, env, proxy) => expect(chosen(url, env)).toBe(proxy));

  test.each([
    ["", "http://localhost:7233 http://app.localhost http://127.0.0.9 http://[::1]:1", "http://a.example http://a.."],
    ["Corp.Example", "http://corp.example https://wiki.corp.example.", "http://notcorp.example"],
    ["x, .corp.example *.lab", "http://corp.example http://a.corp.example http://a.lab", "http://corp.example.org"],
    ["a.example:443,[fd00::1]:81", "https://a.example http://[fd00::1]:81", "http://a.example http://[fd00::1]"],
    ["10.0.0.0/8,fd00::/8,1.2.3.4/99,0.1", "http://10.9.9.9 http://[fd12::1]", "http://11.0.0.1 http://1.2.3.4"],
  ])("NO_PROXY=%s exempts %s but not %s", (NO_PROXY, direct, proxied) => {
    const env = { HTTP_PROXY: "p:1", NO_PROXY };
    expect(direct.split(" ").filter((url) => chosen(url, env))).toEqual([]);
    expect(proxied.split(" ").filter((url) => !chosen(url, env))).toEqual([]);
  });

  test("a proxy of another kind is named without its password, unless it is not needed", () => {
    const env = { https_proxy: "socks5://me:hunter2@p:1" };
    expect(() => chosen("https://a.example", env)).toThrow(/^https_proxy is not an http(?!.*hunter2)/);
    expect(chosen("https://a.example", { ...env, no_proxy: "a,*" })).toBeUndefined();
  });
});

describe("a tunnel", () => {
  test("carries a request, and gives its credentials to the proxy alone", async () => {
    const [proxy, site] = [await startProxy(), await serve((response) => response.writeHead(201).end("made"))];
    const env = { HTTP_PROXY: `me:p%40ss%@${proxy.host}` };
    const response = await fetchVia(env, viaProxy(site.url), { method: "POST", body: "x" });
    expect([response instanceof Response, response.status, await response.text()]).toEqual([true, 201, "made"]);
    expect(proxy.credentials).toEqual([`Basic ${btoa("me:p@ss%")}`]);
    expect(site.requests).toMatchObject([{ body: "x" }]);
    expect(site.requests[0]!.headers).not.toHaveProperty("proxy-authorization");
  });

  test("to a proxy that is down fails, naming the proxy", async () => {
    const gone = await serve(() => {});
    await gone.stop();
    await expect(fetchVia({ HTTP_PROXY: gone.url }, viaProxy(gone.url), {})).rejects.toMatchObject({
      cause: { message: expect.stringContaining(`the proxy at 127.0.0.1:${gone.port} did not answer`) },
    });
  });
});

describe("the web tools", () => {
  const fetchWith = async (env: Record<string, string>, allow: string[], url: string, method = "GET"): Promise<any> =>
    webFetch.run({ url, method }, callContext(sessionContext({ env, settings: { policy: { allow } } })));

  test("tell the proxy the address that they checked, and nothing if it is refused", async () => {
    const [proxy, site] = [await startProxy(), await serve((response) => response.end("hello"))];
    const url = `http://known.invalid:${site.port}/`;
    await expect(fetchWith(proxy.env, ["web_fetch"], url)).rejects.toMatchObject({ code: "PRIVATE_ADDRESS" });
    expect(await fetchWith(proxy.env, [site.rule], url)).toMatchObject({ body: "hello" });
    expect(proxy.targets).toEqual([`127.0.0.1:${site.port}`]);
    expect(site.requests).toMatchObject([{ headers: { host: `known.invalid:${site.port}` } }]);
  });

  test("ask TLS for the name, not for the address", async () => {
    const names: string[] = [];
    const server = createTlsServer({ SNICallback: (name, done) => names.push(name) && done(new Error("no key")) });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `https://known.invalid:${(server.address() as AddressInfo).port}`;
    await expect(fetchWith((await startProxy()).env, ["web_fetch(127.0.0.1)"], url)).rejects.toThrow("failed");
    server.close();
    expect(names).toEqual(["known.invalid"]);
  });

  test("leave a name to the proxy when a rule names it or it is GitHub's, and else give that rule", async () => {
    const [proxy, site] = [await startProxy(), await serve((response) => response.end("hello"))];
    const host = `outside.invalid:${site.port}`;
    await expect(fetchWith(proxy.env, [], `http://${host}`)).rejects.toThrow(`add web_fetch(${host}) to policy.allow`);
    expect(await fetchWith(proxy.env, [`web_fetch(${host})`], `http://${host}`)).toMatchObject({ body: "hello" });
    const env = { ...proxy.env, GH_TOKEN: "t", GITHUB_API_URL: `http://${host}` };
    expect(await githubApi.run({ endpoint: "/" }, callContext(sessionContext({ env })))).toMatchObject({ status: 200 });
    expect(proxy.targets).toEqual([host, host]);
  });

  test.each([
    [407, { name: "ToolError", code: "PROXY_REFUSED" }],
    [503, { name: "TransientError", beforeEffect: true }],
  ])("know that a POST was not sent when the proxy answers %i", async (status, error) => {
    const { env } = await startProxy(status);
    const posting = fetchWith(env, ["web_fetch(outside.invalid)"], "http://outside.invalid", "POST");
    await expect(posting).rejects.toMatchObject({ ...error, message: expect.stringContaining(`answered ${status}`) });
  });
});
