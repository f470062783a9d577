import { readdirSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { Hono } from "hono";
import { checkSite, checkToken, loadToken } from "../../../client/http/access.ts";
import { numbered, sendEvents } from "../../../client/http/sse.ts";
import { SessionNotFound } from "../../../client/index.ts";
import { tempFolder } from "../../support/basics.ts";

describe("Host and Origin", () => {
  test.each([
    ["127.0.0.1:8080", undefined],
    ["LOCALHOST:8080", "http://localhost:8080"],
    ["[::1]:8080", "http://[::1]:8080"],
    ["agents.example", "https://agents.example"],
    ["agents.example:443", "https://agents.example"],
  ])("%s from %s is let in", (host, origin) => {
    expect(() => checkSite(host, origin, ["agents.example"])).not.toThrow();
  });

  test.each([
    ["", undefined, "Host"],
    ["other.example:8080", "http://other.example:8080", "Host"],
    ["127.0.0.1.other.example", undefined, "Host"],
    ["localhost:8080", "http://localhost:3000", "Origin"],
    ["localhost:8080", "null", "Origin"],
    ["localhost:8080", "file://", "Origin"],
  ])("%s from %s is refused for its %s", (host, origin, header) => {
    expect(() => checkSite(host, origin, ["agents.example"])).toThrow(`The ${header} `);
  });
});

describe("the token", () => {
  test("is generated once for a home, unless one is given", () => {
    const env = { PERDURE_HOME: tempFolder() };
    expect(loadToken({ ...env, PERDURE_TOKEN: " given\r\n" })).toEqual({ token: "given" });
    expect(readdirSync(env.PERDURE_HOME)).toEqual([]);
    const { token } = loadToken({ ...env, PERDURE_TOKEN: "" });
    expect(token).toMatch(/^[\w-]{43}$/);
    expect(loadToken(env).token).toBe(token);
    expect(readdirSync(env.PERDURE_HOME)).toEqual(["token"]);
    expect(loadToken({ PERDURE_HOME: tempFolder() }).token).not.toBe(token);
  });

  test("is read as an editor saves it, and is never empty", () => {
    expect(loadToken({ PERDURE_HOME: tempFolder({ token: "\uFEFFmine\r\n" }) }).token).toBe("mine");
    expect(loadToken({ PERDURE_HOME: tempFolder({ token: Buffer.from("\uFEFFmine", "utf16le") }) }).token).toBe("mine");
    expect(() => loadToken({ PERDURE_HOME: tempFolder({ token: "\n" }) })).toThrow("one word");
    expect(() => loadToken({ PERDURE_TOKEN: "two words" })).toThrow("PERDURE_TOKEN");
  });

  test("has to match whole, under a scheme in any case", () => {
    expect(() => checkToken("bearer secret", "secret")).not.toThrow();
    for (const header of [undefined, "Bearer ", "Bearer secre", "Bearer secrets", "Bearer SECRET", "Basic secret"])
      expect(() => checkToken(header, "secret")).toThrow(/missing|wrong/);
  });
});

test("a follower's own notice gets no id, and a logged one does", async () => {
  const notice = (seq: number) => ({ type: "notice", level: "warning", text: "", seq, at: 0 }) as const;
  async function* events() {
    yield* [notice(4), { type: "retract", seq: 5, at: 0 } as const, notice(5), notice(6), notice(6)];
  }
  const ids = [];
  for await (const { id } of numbered(events())) ids.push(id);
  expect(ids).toEqual([undefined, 5, undefined, 6, undefined]);
});

test.each([
  [new SessionNotFound("It was deleted."), { name: "SessionNotFound", message: "It was deleted." }],
  [new Error("Cannot open /srv/private"), { name: "InternalError", message: "The server failed. Its log says why." }],
])("a stream that ends in %p tells its caller what a plain answer would", async (fault, error) => {
  process.env.PERDURE_LOG_LEVEL = "silent";
  async function* messages() {
    yield { data: "begun" };
    throw fault;
  }
  const response = await new Hono().get("/", (http) => sendEvents(http, messages)).request("/");
  expect(await response.text()).toContain(`event: failure\ndata: ${JSON.stringify({ error })}`);
});
