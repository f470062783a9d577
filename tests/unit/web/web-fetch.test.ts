import { gzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import { webFetch } from "../../../activities/tools/web/web-fetch.ts";
import { until } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";
import { serve } from "./support.ts";

const fetchWith = async (args: any, policy: object = { allow: ["web_fetch(127.0.0.1)"] }, call = {}): Promise<any> =>
  webFetch.run(args, callContext(sessionContext({ settings: { policy } }), call));
const redirectTo = (location: string, status = 302) =>
  serve((response) => response.writeHead(status, { location }).end());

test("sends the method, headers, body and call id, and returns an error status as a value", async () => {
  const { url, requests } = await serve((response) => response.writeHead(404, { "X-Why": "gone" }).end("né"));
  const args = { url: `${url}/a`, method: "post", headers: { "X-Key": "k" }, body: { n: 1 } };
  expect(await fetchWith(args, undefined, { callId: "s.1.2" })).toEqual({
    status: 404,
    ok: false,
    url: `${url}/a`,
    headers: expect.objectContaining({ "x-why": "gone" }),
    body: "né",
    truncated: false,
  });
  const headers = { "x-key": "k", "idempotency-key": "s.1.2", "content-type": "application/json" };
  expect(requests).toMatchObject([{ method: "POST", body: '{"n":1}', headers }]);
});

test("GET repeats; any other method is a write with an unknown outcome", async () => {
  const inspect = (method?: string) =>
    webFetch.inspect!({ url: "https://A.example:8/x", ...(method && { method }) }, sessionContext());
  expect(await inspect()).toEqual({
    subjects: [{ kind: "host", host: "a.example:8" }],
    effects: ["network"],
    recovery: "repeat",
  });
  expect(await inspect("delete")).toMatchObject({ effects: ["network", "write"], recovery: "unknown" });
});

test.each([
  [{ url: "file:///a" }, "not a web address"],
  [{ url: "a.example" }, "not a web address"],
  [{ method: "CONNECT" }, "not a supported method"],
  [{ body: "x" }, "has no body"],
  [{ headers: { a: "b\r\nc: d" } }, 'header "a"'],
])("refuses %j", async (args, message) => {
  const { url, requests } = await serve((response) => response.end());
  await expect(fetchWith({ url, ...args })).rejects.toMatchObject({
    name: "ToolError",
    message: expect.stringContaining(message),
  });
  expect(requests).toEqual([]);
});

describe("bodies", () => {
  test("HTML becomes readable text on request, in its own encoding", async () => {
    const page =
      '<meta charset="latin1"><style>p{}</style><h1>Café</h1><script>x()</script><p>a &amp; <a href="/b">b</a>';
    const { url } = await serve((response) => response.setHeader("content-type", "text/html").end(page, "latin1"));
    expect((await fetchWith({ url, format: "text" })).body).toBe("Café\n\na & b [/b]");
    expect((await fetchWith({ url })).body).toBe(page);
    expect((await fetchWith({ url, format: "base64" })).body).toBe(Buffer.from(page, "latin1").toString("base64"));
  });

  test("XML is read in the encoding that it declares", async () => {
    const feed = '<?xml version="1.0" encoding="ISO-8859-1"?><title>Café</title>';
    const { url } = await serve((response) => response.setHeader("content-type", "text/xml").end(feed, "latin1"));
    expect((await fetchWith({ url })).body).toBe(feed);
  });

  test("the size limit ends an endless body, between characters", async () => {
    const { url } = await serve((response) => response.write("é".repeat(100)));
    expect(await fetchWith({ url, max_bytes: 5 })).toMatchObject({ body: "éé", truncated: true });
  });

  test("the size limit counts bytes after decompression", async () => {
    const { url } = await serve((response) =>
      response.setHeader("content-encoding", "gzip").end(gzipSync("a".repeat(9000))),
    );
    expect(await fetchWith({ url, max_bytes: 8999 })).toMatchObject({ body: "a".repeat(8999), truncated: true });
    expect(await fetchWith({ url, max_bytes: 9000 })).toMatchObject({ truncated: false });
  });
});

describe("faults", () => {
  test("a refused connection comes before the effect", async () => {
    const { url, stop } = await serve(() => {});
    await stop();
    await expect(fetchWith({ url, method: "POST" })).rejects.toMatchObject({
      name: "TransientError",
      beforeEffect: true,
    });
  });

  test("a dropped POST may have acted", async () => {
    const { url, requests } = await serve((response) => response.destroy());
    await expect(fetchWith({ url, method: "POST" })).rejects.toMatchObject({
      name: "TransientError",
      beforeEffect: false,
    });
    expect(requests).toHaveLength(1);
  });

  test("the timeout covers a body that never ends", async () => {
    const { url } = await serve((response) => response.write("a"));
    await expect(fetchWith({ url, timeout: 0.1 })).rejects.toMatchObject({ name: "ToolError", code: "ETIMEDOUT" });
  });

  test("a cancel ends the wait", async () => {
    const { url, requests } = await serve(() => {});
    const cancel = new AbortController();
    const fetching = fetchWith({ url }, undefined, { signal: cancel.signal });
    await until(() => requests.length);
    cancel.abort(new Error("cancelled"));
    await expect(fetching).rejects.toThrow("cancelled");
  });
});

describe("the private-address guard", () => {
  test.each(["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])(
    "%s needs a rule that names it",
    async (name) => {
      const { port, requests } = await serve((response) => response.end());
      await expect(fetchWith({ url: `http://${name}:${port}` }, { allow: ["web_fetch"] })).rejects.toMatchObject({
        name: "ToolError",
        code: "PRIVATE_ADDRESS",
      });
      expect(requests).toEqual([]);
    },
  );

  test("a rule for localhost lets it through", async () => {
    const { port } = await serve((response) => response.end("hi"));
    expect(
      (await fetchWith({ url: `http://localhost:${port}` }, { allow: [`web_fetch(localhost:${port})`] })).body,
    ).toBe("hi");
  });
});

describe("redirects", () => {
  test("meet the guard, deny rules and the allow list", async () => {
    const target = await serve((response) => response.end());
    const { url, rule } = await redirectTo(target.url);
    await expect(fetchWith({ url }, { allow: [rule, "web_fetch"] })).rejects.toThrow("private or loopback");
    await expect(fetchWith({ url }, { allow: [rule, target.rule], deny: [target.rule] })).rejects.toThrow(
      "policy.deny",
    );
    await expect(fetchWith({ url }, { allow: [rule] })).rejects.toThrow("needs approval");
    await expect(fetchWith({ url, method: "POST" }, { allow: [rule] })).rejects.toThrow("The request was sent");
    expect(target.requests).toEqual([]);
  });

  test("follow a person's approval to another host, unless a rule asks about it", async () => {
    const target = await serve((response) => response.end("there"));
    const { port } = await redirectTo(`http://localhost:${target.port}`);
    const [args, allow] = [{ url: `http://localhost:${port}` }, ["web_fetch(127.0.0.1)"]];
    expect((await fetchWith(args, { allow })).body).toBe("there");
    await expect(fetchWith(args, { allow, ask: [`web_fetch(localhost:${target.port})`] })).rejects.toThrow(
      "needs approval",
    );
  });

  test("drop credentials across origins", async () => {
    const target = await serve((response) => response.end("there"));
    const first = await redirectTo(`${target.url}/b`);
    const url = first.url.replace("//", "//me:p%40ss@");
    const result = await fetchWith({ url, headers: { cookie: "c", "x-api-key": "k", accept: "a/b" } });
    expect(result).toMatchObject({ url: `${target.url}/b`, body: "there" });
    expect(first.requests[0]?.headers).toMatchObject({ authorization: `Basic ${btoa("me:p@ss")}`, cookie: "c" });
    expect(target.requests[0]?.headers.accept).toBe("a/b");
    for (const name of ["authorization", "cookie", "x-api-key"])
      expect(target.requests[0]?.headers).not.toHaveProperty(name);
  });

  test.each([
    [303, "GET", ""],
    [307, "POST", "data"],
  ])("status %d turns a POST into a %s", async (status, method, body) => {
    const target = await serve((response) => response.end());
    await fetchWith({ url: (await redirectTo(target.url, status)).url, method: "POST", body: "data" });
    expect(target.requests).toMatchObject([{ method, body }]);
  });

  test("end in a loop or at another scheme", async () => {
    await expect(fetchWith({ url: (await redirectTo("/again")).url })).rejects.toThrow("more than 10 times");
    await expect(fetchWith({ url: (await redirectTo("file:///a")).url })).rejects.toThrow("not a web address");
  });
});
