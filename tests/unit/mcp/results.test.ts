import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { BAD_RESULT } from "../../../activities/engine/tool.ts";
import { CORPORA, describeWithCorpora, tempFolder } from "../../support/basics.ts";
import { stdioServer } from "../../support/mcp/servers.ts";
import { openSession } from "../../support/mcp/source.ts";

const text = (text: string) => ({ type: "text", text });
const image = { type: "image", data: btoa("pixels"), mimeType: "image/png" };
const handle = { media: "saved pixels", mime_type: "image/png", bytes: 6 };
const saveMedia = async (bytes: Uint8Array, mime_type: string) => ({
  media: `saved ${Buffer.from(bytes)}`,
  mime_type,
  bytes: bytes.length,
});

const server = stdioServer("noisy");
let opened: Awaited<ReturnType<typeof openSession>>;
beforeAll(async () => void (opened = await openSession({ s: server.settings })));

describe("results, from a server that also prints stray lines", () => {
  test.each([
    ["text", { content: [text('{"a":1}')] }, '{"a":1}'],
    ["several texts", { content: [text("a"), { type: "resource", resource: { uri: "a://b", text: "b" } }] }, "a\nb"],
    ["nothing", { content: [] }, ""],
    ["structured content", { content: [text("one")], structuredContent: { n: 1 } }, { n: 1 }],
    ["media", { content: [text("Look"), image] }, { text: "Look", media: [handle] }],
    [
      "a blob",
      { content: [{ type: "resource", resource: { uri: "a://b", blob: image.data, mimeType: "image/png" } }] },
      { text: "", media: [handle] },
    ],
    [
      "media repeated in structured content",
      { content: [image], structuredContent: { shot: image.data } },
      { shot: handle.media, media: [handle] },
    ],
    [
      "links",
      { content: [{ type: "resource_link", uri: "a://b", name: "B" }] },
      { text: "", media: [], links: [{ uri: "a://b", name: "B" }] },
    ],
  ])("%s", async (_title, result, expected) => {
    expect(await opened.call("reply", { result }, { saveMedia })).toEqual(expected);
  });

  test("a result that strays from its schema is kept, because the tool has acted", async () => {
    expect(await opened.call("typed", { result: { content: [], structuredContent: { n: "1" } } })).toEqual({ n: "1" });
    expect(await opened.call("typed", { result: { content: [text('{"n":1}')] } })).toEqual({ n: 1 });
  });

  test.each([
    ["No such repository", "No such repository", undefined],
    ['{"message":"Not Found","status":404}', "Not Found", 404],
    ['{"error":{"message":"Slow down","code":"rate_limit"}}', "Slow down", "rate_limit"],
    ['Error: {"error":"Gone","code":410}', "Gone", 410],
    ['{"error":"invalid_grant","error_description":"Expired"}', "Expired", "invalid_grant"],
    ['{"errors":[{"message":"Bad field"}]}', "Bad field", undefined],
    ['{"why":"unknown shape"}', '{"why":"unknown shape"}', undefined],
  ])("the error %s", async (body, message, code) => {
    const result = { content: [text(body)], isError: true };
    await expect(opened.call("reply", { result })).rejects.toMatchObject({ name: "ToolError", message, code });
  });

  test("a protocol error keeps its code, and a malformed result is not tried again", async () => {
    const error = { code: -32602, message: "Unknown tool" };
    await expect(opened.call("refuse", { error })).rejects.toMatchObject({ name: "ToolError", ...error });
    await expect(opened.call("reply", { result: { content: [{ type: "image" }] } })).rejects.toMatchObject({
      name: "ToolError",
      message: expect.stringContaining("malformed"),
      code: BAD_RESULT,
    });
  });

  test("a result may pass the SDK's 10 MB, and one past the limit is named", async () => {
    expect(await opened.call("big", { bytes: 12_000_000 })).toHaveLength(12_000_000);
    await expect(opened.call("big", { bytes: 68_000_000 })).rejects.toThrow("limit of 64 MB");
  });

  test("resources are listed through every page, and read", async () => {
    const listed = await opened.call("list_resources");
    expect(listed.map(({ uri }: any) => uri)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8].map((n) => `note://${n}`));
    expect(await opened.call("get_resource", { uri: "note://8" })).toBe("Text of note://8");
  });
});

describe("declarations", () => {
  const declared = async (settings: object) => {
    const { tool } = await openSession({ s: { ...server.settings, ...settings } });
    return ["echo", "reply", "crash"].map((name) => `${tool(name).effects} ${tool(name).recovery}`);
  };

  test("hints count only when they are trusted", async () => {
    expect(opened.tool("echo")).toMatchObject({ path: ["mcp", "s", "echo"], source: "mcp:s", timeoutMs: 0 });
    expect(await declared({})).toEqual(Array(3).fill("write,network unknown"));
    expect(await declared({ trust_hints: true })).toEqual([
      "read repeat",
      "write,network repeat",
      "write,network unknown",
    ]);
  });

  test("safe_to_repeat changes recovery, and not approval", async () => {
    const [unknown, repeat] = ["write,network unknown", "write,network repeat"];
    expect(await declared({ safe_to_repeat: ["cr*"] })).toEqual([unknown, unknown, repeat]);
    expect(await declared({ safe_to_repeat: true })).toEqual([repeat, repeat, repeat]);
  });

  const offerOf = async (tools: unknown[], settings = {}) => {
    const file = join(tempFolder({ "tools.json": JSON.stringify({ tools }) }), "tools.json");
    return (await openSession({ s: { ...stdioServer(`tools=${file}`).settings, ...settings } })).offer;
  };

  test("a malformed entry costs only itself", async () => {
    const offer = await offerOf([{ name: "a", inputSchema: "?", description: 1 }, null, { name: "b" }, { name: "b" }]);
    expect(offer.tools.map(({ path }) => path[2])).toEqual(["a", "b"]);
  });

  test("3,000 tools come through 750 pages, and settings choose among them", async () => {
    const tools = Array.from({ length: 3000 }, (_, n) => ({ name: `t${n}` }));
    const offer = await offerOf(tools, { tools: ["t299*"], disabled_tools: ["t299", "t2990"] });
    expect(offer.tools.map(({ path }) => path[2])).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => `t299${n}`));
  });

  describeWithCorpora("the public catalogues", () => {
    test("every tool is offered", async () => {
      const folder = join(CORPORA, "tool-catalogues");
      const tools = (readdirSync(folder, { recursive: true }) as string[])
        .filter((path) => path.endsWith(".json"))
        .flatMap((path) => JSON.parse(readFileSync(join(folder, path), "utf8")).tools ?? [])
        .map((tool, index) => ({ ...tool, name: `${index} ${tool.name}` }));
      const offer = await offerOf(tools);
      expect(offer.tools.length).toBe(618);
      expect(offer.missing!.filter(({ broken }) => broken)).toEqual([]);
    });
  });
});
