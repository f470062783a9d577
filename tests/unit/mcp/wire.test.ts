import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { validateArguments } from "../../../activities/engine/validation.ts";
import { resolveServer } from "../../../core/host/mcp/resolve.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { mcpServer } from "../../../core/settings/mcp.ts";
import { hoistMcpSecrets } from "../../../core/host/mcp/secrets.ts";
import { tempFolder } from "../../support/basics.ts";
import { rawAnswer } from "../../support/mcp/raw-server.js";
import { listen } from "../../support/mcp/servers.ts";
import { openSession } from "../../support/mcp/source.ts";

const ID = "1234567890123456789";
const result = (value: unknown) => `"result":${JSON.stringify(value)}`;
const block = (fields: object) => result({ content: [{ type: "text", text: "a", ...fields }] });

async function overHttp(type: string, replies = {}) {
  const { origin } = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const answer = rawAnswer(await text(request), replies);
    if (!answer) return response.writeHead(202).end();
    response.writeHead(200, { "content-type": type });
    response.end(type === "text/event-stream" ? `id: ${ID}\r\ndata: ${answer}\r\n\r\n` : answer);
  });
  return { url: origin };
}

describe.each([
  [
    "stdio",
    async () => ({ command: process.execPath, args: [join(PACKAGE_ROOT, "tests/support/mcp/raw-server.js"), "{}"] }),
  ],
  ["events", () => overHttp("text/event-stream")],
  ["JSON", () => overHttp("application/json")],
  ["JSON that is called text", () => overHttp("text/plain")],
])("over %s", (_title, start) => {
  let call: Awaited<ReturnType<typeof openSession>>["call"];
  beforeAll(async () => void ({ call } = await openSession({ s: await start() })));

  test("a long integer keeps its digits, and goes back as what the tool wants", async () => {
    const { id } = await call("t", { reply: `"result":{"content":[],"structuredContent":{"id":${ID}}}` });
    expect(id).toBe(ID);
    expect(await call("t", { id, name: id })).toContain(`"arguments":{"id":${ID},"name":"${ID}"}`);
  });

  test.each([
    ["null for what is left out", block({ annotations: null, _meta: null }), "a"],
    ["odd annotations", block({ annotations: { priority: 5, audience: "user" } }), "a"],
    ["a null error, and a key too many", `${block({})},"error":null,"took":3`, "a"],
    ["null beside content", result({ content: ["a"], structuredContent: null, isError: null, _meta: null }), "a"],
    [
      "null as data",
      result({ content: [], structuredContent: { a: null, is_error: [null] } }),
      { a: null, is_error: [null] },
    ],
    ["a type of its own", block({ type: "application/json" }), "a"],
    ["an object as text", block({ text: { a: 1 } }), '{"a":1}'],
    ["text in place of a list", result({ content: "a" }), "a"],
    ["a list as structured content", result({ structured_content: [1] }), [1]],
    ["bare data", result({ degrees: 3 }), { degrees: 3 }],
    ["no result", result(null), ""],
    [
      "an image as a data URL",
      result({ content: [{ type: "image", data: `data:image/png;base64,${btoa("pixels")}` }] }),
      { text: "", media: [{ media: expect.any(String), mime_type: "image/png", bytes: 6 }] },
    ],
  ])("%s", async (_case, reply, value) => expect(await call("t", { reply })).toEqual(value));

  test.each([
    [result({ content: "No", is_error: true }), undefined],
    [result({ content: "No", isError: "true" }), undefined],
    ['"result":null,"error":{"code":"GONE","message":"No"}', "GONE"],
    ['"error":"No"', -32603],
  ])("%s is a failure", async (reply, code) => {
    await expect(call("t", { reply })).rejects.toMatchObject({ name: "ToolError", message: "No", code });
  });
});

describe("a listing", () => {
  const open = async (replies: object) => openSession({ s: await overHttp("application/json", replies) });
  const names = async (replies: object) => (await open(replies)).offer.tools.map(({ path }) => path[2]);
  const page = (name: string, nextCursor?: unknown) => result({ tools: [{ name }], nextCursor });

  test.each([
    ["goes on", page("b", null), ["a", "b"]],
    ["ends where the server starts again", page("a", ""), ["a"]],
    ["ends where the server refuses it", undefined, ["a"]],
  ])("%s after an empty cursor", async (_title, next, expected) => {
    expect(await names({ "tools/list": page("a", ""), 'tools/list ""': next })).toEqual(expected);
  });

  test("follows a cursor that is a number", async () => {
    expect(await names({ "tools/list": page("a", 0), "tools/list 0": page("b") })).toEqual(["a", "b"]);
  });

  test.each([
    { capabilities: { tools: { listChanged: null }, resources: null }, serverInfo: { name: "a" }, instructions: null },
    { capabilities: { tools: true, resources: false } },
    {},
  ])("is asked of a server that starts with %j", async (fields) => {
    expect(await names({ initialize: result({ protocolVersion: "2025-06-18", ...fields }) })).toEqual(["t"]);
  });

  test("warns of a reference to nothing, and the rest of that schema still holds", async () => {
    const properties = `{"a":{"$ref":"#/$defs/Gone"},"n":{"type":"integer","maximum":9223372036854775807}}`;
    const { offer, tool } = await open({
      "tools/list": `"result":{"tools":[{"name":"t","inputSchema":{"properties":${properties}}}]}`,
    });
    expect(offer.missing).toMatchObject([{ reason: expect.stringContaining("t (#/$defs/Gone)"), broken: true }]);
    expect(await validateArguments(tool("t").input, { a: [], n: ID })).toBeUndefined();
    expect(await validateArguments(tool("t").input, { n: "x" })).toContain("must be integer");
  });
});

describe("a command with spaces", () => {
  const workspace = tempFolder({ "bin/uvx": "", "My App/run": "" });

  test.each([
    [{ command: `${workspace}/bin/uvx mcp-server-git` }, [`${workspace}/bin/uvx`, "mcp-server-git"]],
    [{ command: `${workspace}/My App/run` }, [`${workspace}/My App/run`]],
    [{ command: `${workspace}/My App/run serve` }, [`${workspace}/My App/run`, "serve"]],
    [{ command: "bin/uvx git", args: ["-v"] }, ["bin/uvx", "git", "-v"]],
    [{ command: "npx -y server", args: [] }, ["npx", "-y", "server"]],
    [{ command: "/no/such app" }, ["/no/such app"]],
  ])("%j", (entry, words) => {
    const { command, args } = resolveServer("s", mcpServer.parse(entry), { env: {}, workspace });
    expect([command, ...args]).toEqual(words);
  });

  test("is not stored with a secret in it", () => {
    const { servers } = hoistMcpSecrets({ s: mcpServer.parse({ command: "run --password hunter2", args: [] }) });
    expect(JSON.stringify(servers)).not.toContain("hunter2");
  });
});
