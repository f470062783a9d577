import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { tempFolder, until } from "../../support/basics.ts";
import { modernHttpServer, plainHttpServer, sseServer, stdioServer } from "../../support/mcp/servers.ts";
import { openSession } from "../../support/mcp/source.ts";

const SERVERS = {
  "2025 over stdio": async () => stdioServer(),
  "2025 over HTTP": () => plainHttpServer(),
  "2025 over SSE": sseServer,
  "2026 over stdio": async () => stdioServer("modern"),
  "2026 over HTTP": modernHttpServer,
};

describe.each(Object.entries(SERVERS))("%s", (title, start) => {
  let server: Awaited<ReturnType<typeof start>>;
  let call: Awaited<ReturnType<typeof openSession>>["call"];
  beforeAll(async () => {
    server = await start();
    ({ call } = await openSession({ s: server.settings }));
  });

  test("calls a tool", async () => {
    expect(await call("echo", { value: "héllo 検索" })).toBe("héllo 検索");
  });

  test("a cancel reaches the server, and the connection goes on", async () => {
    const controller = new AbortController();
    const hanging = call("hang", {}, { signal: controller.signal });
    await until(() => server.notes().includes("call hang"));
    controller.abort(new Error("Cancelled"));
    await expect(hanging).rejects.toThrow("Cancelled");
    await until(() => server.notes().includes("cancelled"));
    expect(await call("echo", { value: "next" })).toBe("next");
  });

  test("a form is put to the user, and defaults fill what the answer leaves out", async () => {
    const questions: unknown[] = [];
    const ask = async (question: unknown) => (questions.push(question), { name: "Ada" });
    expect(await call("ask", { message: "Who?" }, { ask })).toEqual({
      action: "accept",
      content: { name: "Ada", size: 3 },
    });
    expect(questions).toMatchObject([{ message: 'The MCP server "s" asks: Who?', schema: { required: ["name"] } }]);
    expect(await call("ask", { message: "Who?" })).toEqual({ action: "decline" });
  });

  if (title.startsWith("2025")) {
    test("a connection that breaks mid-call leaves the outcome open, and is remade", async () => {
      await expect(call("crash")).rejects.toMatchObject({ name: "TransientError", beforeEffect: false });
      expect(await call("echo", { value: "back" })).toBe("back");
      expect(server.notes().filter((line) => line === "call crash")).toHaveLength(1);
    });
  }
});

describe("elicitation", () => {
  test("sessions that are asked at once each get their own question", async () => {
    const servers = { s: stdioServer().settings };
    const place = { workspace: tempFolder(), home: tempFolder() };
    const sessions = await Promise.all([openSession(servers, place), openSession(servers, place)]);
    let asked = 0;
    const answers = sessions.map(({ call }, index) => {
      const ask = async ({ message }: any) => (
        asked++,
        await until(() => asked === 2),
        { name: `${index} ${message.at(-1)}` }
      );
      return call("ask", { message: String(index) }, { ask });
    });
    expect((await Promise.all(answers)).map(({ content }) => content.name)).toEqual(["0 0", "1 1"]);
  });

  test("on a shared server, a question that could belong to two sessions goes to neither", async () => {
    const server = stdioServer();
    const servers = { s: { ...server.settings, shared: true } };
    const place = { workspace: tempFolder(), home: tempFolder() };
    const [first, second] = [await openSession(servers, place), await openSession(servers, place)];
    const file = join(place.workspace, "go");
    const ask = async () => ({ name: "Ada" });
    const busy = first.call("wait_for", { file }, { ask });
    await until(() => server.notes().includes("call wait_for"));
    expect(await second.call("ask", { message: "Who?" }, { ask })).toEqual({ action: "cancel" });
    writeFileSync(file, "");
    await busy;
    expect(await second.call("ask", { message: "Who?" }, { ask })).toMatchObject({ action: "accept" });
  });

  test("a question outlives an unrelated call that carried it", async () => {
    const { call, session } = await openSession({ s: stdioServer().settings });
    const file = join(session.workspace, "go");
    const asking = call("ask", { message: "Who?" }, { ask: async () => ({ name: "Ada" }) });
    const other = call("wait_for", { file }, { ask: () => (writeFileSync(file, ""), new Promise(() => {})) });
    await other;
    expect(await asking).toMatchObject({ content: { name: "Ada" } });
  });

  test("pages are offered, whether the server asks mid-call or refuses the call until then", async () => {
    const { call } = await openSession({ s: stdioServer().settings });
    const urls: string[] = [];
    const ask = async ({ url }: any) => (urls.push(url), "done");
    expect(await call("ask", { message: "Pay", url: "https://example.com/pay" }, { ask })).toEqual({
      action: "accept",
    });
    expect(await call("ask", { message: "Run", url: "javascript:alert(1)" }, { ask })).toEqual({ action: "decline" });
    expect(await call("gated", {}, { ask })).toBe("let in");
    expect(urls).toEqual(["https://example.com/pay", "https://example.com/in"]);
  });
});

describe("the time limit", () => {
  test("cancels a silent call, but counts neither progress nor the wait for a person", async () => {
    const server = stdioServer();
    const { call } = await openSession({ s: { ...server.settings, timeout_seconds: 1 } });
    const clock = await openSession({ s: { ...stdioServer().settings, timeout_seconds: 1.5 } });
    const ask = () => clock.call("hang").catch(() => ({ name: "Ada" }));
    expect(await call("ask", { message: "Who?" }, { ask })).toMatchObject({ action: "accept" });

    const [slow, silent] = await Promise.all([call("slow", { ticks: 26 }), call("hang").catch((error) => error)]);
    expect(slow).toBe("done");
    expect(silent).toMatchObject({ beforeEffect: false, message: expect.stringContaining("timeout_seconds") });
    await until(() => server.notes().includes("cancelled"));
  });
});

describe("HTTP", () => {
  test("sends headers, bearer tokens and a URL's credentials", async () => {
    let headers: any;
    const { settings } = await plainHttpServer((request) => void (headers = request.headers));
    await openSession({ s: { ...settings, bearer_token: "${T}", headers: { "X-Team": "a" } } }, { env: { T: "t0" } });
    expect(headers).toMatchObject({ authorization: "Bearer t0", "x-team": "a" });
    await openSession({ s: { url: settings.url.replace("//", "//me:p%40ss%@") } });
    expect(headers.authorization).toBe(`Basic ${btoa("me:p@ss%")}`);
  });

  test("tells faults before the effect from the rest", async () => {
    let status = 0;
    const server = await plainHttpServer((_request, response) => {
      response.setHeader("connection", "close");
      if (status === 429) response.setHeader("retry-after", "7");
      return status && response.writeHead(status).end("No, s3cr3t-token");
    });
    const { call } = await openSession({ s: { ...server.settings, bearer_token: "s3cr3t-token" } });
    const failWith = (next: number) => ((status = next), call("echo", { value: 1 }).catch((error) => error));

    expect(await failWith(429)).toMatchObject({ name: "TransientError", beforeEffect: true, retryAfterMs: 7000 });
    expect(await failWith(502)).toMatchObject({ name: "TransientError", beforeEffect: false });
    expect(await failWith(403)).toMatchObject({
      name: "ToolError",
      code: 403,
      message: expect.stringContaining("No, [secret]"),
    });
    expect(await failWith(401)).toMatchObject({ name: "ToolError", message: expect.stringContaining("credentials") });

    server.sessions.clear();
    expect(await failWith(0)).toMatchObject({ name: "TransientError", beforeEffect: true });
    expect(await failWith(0)).toBe("1");

    server.stop();
    expect(await failWith(0)).toMatchObject({ beforeEffect: true, message: expect.stringContaining("ECONNREFUSED") });
  });

  test("works with a server that fails on the probe for its revision", async () => {
    const { settings } = await plainHttpServer(
      (request, response) => request.headers["mcp-method"] && response.writeHead(500).end(),
    );
    expect(await (await openSession({ s: settings })).call("echo", { value: "old" })).toBe("old");
  });
});
