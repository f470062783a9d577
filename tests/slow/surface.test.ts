import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import sharp from "sharp";
import { calls, runs, says, thinks, together } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";
import { catalogueServer, stdioServer } from "../support/mcp/servers.ts";

const stack = useStack();
const inputSchema = { type: "object", properties: { id: { type: "string" } } };
const tool = (name: string, description = `Does ${name}`) => ({ name, description, inputSchema });
const names = (request: { tools: { name: string }[] }) => request.tools.map((each) => each.name);

describe("exposure", () => {
  test("direct calls take the same path as nested ones, and direct_tools wins over nested_tools", async () => {
    const workspace = tempFolder({ a: "one\ntwo\n", ".env": "KEY=1" });
    const edit = (old_string: string) =>
      calls("edit_file", { path: "a", old_string, new_string: old_string.toUpperCase() });
    const { model, client } = await stack.model([
      together(
        calls("read_file", { path: "a" }),
        calls("read_file", { path: ".env" }),
        calls("read_file", { pth: "a" }),
        edit("one"),
        edit("two"),
      ),
      says("Done"),
    ]);
    const settings = { direct_tools: ["read_*", "edit_file"], nested_tools: ["read_file"] };
    const waiting = await client.run("Go", { workspace, settings });
    expect(waiting.pending.map((request) => request.tool)).toEqual(["edit_file", "edit_file"]);
    await client.approve(waiting.sessionId, { all: true });
    await (await client.attach(waiting.sessionId)).result();

    expect(names(model.requests[0])).toEqual(["execute_code", "edit_file", "read_file"]);
    expect(model.requests[1].results).toMatchObject([
      { text: expect.stringMatching(/1\W+one\n\s*2\W+two/), isError: false },
      { text: expect.stringContaining("denied by policy"), isError: true },
      { text: expect.stringContaining("Invalid arguments"), isError: true },
      { isError: false },
      { isError: false },
    ]);
    expect(readFileSync(join(workspace, "a"), "utf8")).toBe("ONE\nTWO\n");
  });

  test("with scripts off every tool is direct, each under a name of its own", async () => {
    const odd = ["get-user", "get.user", "get_user", "検索"];
    const { model, client } = await stack.model((request) =>
      request.results.length > 0
        ? says("Done")
        : together(
            ...odd.map((name) => calls(request.tools.find((each) => each.description === `Does ${name}`)!.name)),
          ),
    );
    const settings = { scripts: false, mcp_servers: { odd: catalogueServer(odd.map((name) => tool(name))) } };
    await client.run("Go", { workspace: tempFolder(), yes: true, settings });
    expect(names(model.requests[0])).toEqual(expect.arrayContaining(["shell", "process__wait", "mcp__odd__get-user"]));
    expect(names(model.requests[0])).not.toContain("execute_code");
    expect(model.requests[1].results.map((result) => JSON.parse(result.text).name)).toEqual(odd);
  });

  test("the configuration chooses which built-ins are on", async () => {
    const { error } = await stack.script('await shell({ command: "true" })', {
      settings: { disabled_tools: ["shell"] },
    });
    expect(error?.message).toContain("shell is unavailable: switched off");
    const { tools } = await stack.client.tools({ workspace: tempFolder(), settings: { tools: ["glob", "process"] } });
    expect(tools.map((each) => each.name)).toEqual([
      "glob",
      "process.list",
      "process.status",
      "process.stop",
      "process.wait",
    ]);
  });

  test("with 3,000 tools the prefix stays under 8,000 characters, and any tool can be found and called", async () => {
    const many = Array.from({ length: 2999 }, (_, n) =>
      tool(`getRecord${n}`, `Fetches record number ${n} from the archive`),
    );
    const { model, client } = await stack.model([
      runs('return await search_tools({ query: "cancel subscriptions" })'),
      runs('return await mcp.big.cancelCustomerSubscription({ id: "7" })'),
      says("Done"),
    ]);
    const settings = {
      mcp_servers: { big: catalogueServer([...many, tool("cancelCustomerSubscription", "Ends billing")]) },
    };
    await client.run("Go", { workspace: tempFolder(), yes: true, settings });
    const { system, tools } = model.requests[0].body;
    expect(JSON.stringify([system, tools]).length).toBeLessThan(8000);
    expect(JSON.stringify(tools)).toContain("mcp:big (3000)");
    expect(JSON.parse(model.requests[1].lastResult!)[0]).toEqual({
      name: "mcp.big.cancelCustomerSubscription",
      signature: expect.stringContaining("id?: string"),
    });
    expect(model.requests[2].lastResult).toContain('"args":{"id":"7"}');
  });

  test("a changed surface is announced in a later message, and the prefix stays", async () => {
    const { model, client } = await stack.model([
      thinks("Hm.", says("One")),
      runs("return (await mcp.late.ping({})).name"),
      says("Two"),
      says("Three"),
    ]);
    const { sessionId } = await client.run("First", { workspace: tempFolder() });
    const settings = {
      mcp_servers: { late: catalogueServer([tool("ping")]) },
      disabled_tools: ["sql"],
      system_prompt: "Be terse.",
    };
    await (await client.send(sessionId, "Second", { yes: true, settings })).result();
    await (await client.send(sessionId, "Third")).result();
    const [first, second, third, fourth] = model.requests;
    expect([fourth.system, fourth.tools]).toEqual([first.system, first.tools]);
    expect(second.prompt).toMatch(/no longer available: sql[^]*function ping[^]*Be terse/);
    expect(third.lastResult).toMatch(/^ping/);
    expect(fourth.prompt).toBe("Third");
    expect(model.requests.map((request) => request.refused).filter(Boolean)).toEqual([]);
  });

  test("the shape of an untyped result is learned, without its values, and rejects no script", async () => {
    const settings = { mcp_servers: { shapes: catalogueServer([tool("look")]) } };
    const { model, client } = await stack.model([
      runs('await mcp.shapes.look({ id: "hunter2" })'),
      says("One"),
      runs("return (await mcp.shapes.look({})).anything ?? 'ran'"),
      says("Two"),
    ]);
    await client.run("Go", { workspace: tempFolder(), yes: true, settings });
    expect(model.requests[1].lastResult).toContain("mcp.shapes.look returned { name: string, args: { id: string } }");
    await client.run("Again", { workspace: tempFolder(), yes: true, settings });
    expect(model.requests[2].tools[0].description).toMatch(/name: string, args: ?\{ ?id: string/);
    expect(JSON.stringify(model.requests[2].body)).not.toContain("hunter2");
    expect(model.requests[3].lastResult).toBe("ran");
  });
});

test("`tools` lists what the model is sent and what scripts can call", async () => {
  const cwd = tempFolder();
  const servers = { "my-server": catalogueServer([tool("get-sum"), tool("wordy", "word ".repeat(500))]) };
  writeFileSync(join(cwd, "c.json"), JSON.stringify({ direct_tools: ["shell"], mcp_servers: servers }));
  const { model, client } = await stack.model([says("Hi")]);
  const tools = async (...args: string[]) =>
    (await stack.cli(["tools", ...args, "--config", "c.json"], { cwd, env: model.env })).stdout;

  expect(await tools()).toMatch(
    /^Sent to the model\n.*execute_code +~\d+ tokens[^]*shell .*direct_tools[^]*Callable from execute_code[^]*mcp:my-server\n.*get_sum[^]*github_api: .*GITHUB_TOKEN/,
  );
  expect(await tools("--all")).toMatch(/original name: mcp\.my-server\.get-sum[^]*function get_sum/);
  const one = await tools("get-sum");
  expect(one).toMatch(/function get_sum[^]*Input schema/);
  expect(await tools("mcp.my_server.get_sum")).toBe(one);
  await client.run("Hi", { workspace: cwd, configFile: join(cwd, "c.json") });
  expect(await tools("ptc")).toBe(`${model.requests[0].tools[0].description}\n`);
});

test("attach_media shows the model only the images that a script picks, from handles that can be stored", async () => {
  const image = async (background: string) => {
    const bytes = await sharp({ create: { width: 4, height: 4, channels: 3, background } })
      .png()
      .toBuffer();
    return { type: "image", mimeType: "image/png", data: bytes.toString("base64") };
  };
  const content = [await image("red"), await image("blue")];
  const { model, client } = await stack.model([
    runs(`await store("media", (await mcp.s.reply({ result: ${JSON.stringify({ content })} })).media)`),
    runs('await attach_media((await load("media"))[1]); await attach_media({ media: "media:0" })'),
    says("Blue"),
  ]);
  await client.run("Go", {
    workspace: tempFolder(),
    yes: true,
    settings: { mcp_servers: { s: stdioServer().settings } },
  });
  const images = (index: number) =>
    model.requests[index].parts.flatMap((part) => (part.type === "image" ? [part.data] : []));
  expect([images(1), images(2)]).toEqual([[], [content[1].data]]);
  expect(model.requests[2].lastResult).toContain("not a media handle");

  const direct = await stack.model([calls("mcp__s__reply", { result: { content } }), says("Both")]);
  const settings = { direct_tools: ["mcp.s.reply"], mcp_servers: { s: stdioServer().settings } };
  await direct.client.run("Go", { workspace: tempFolder(), yes: true, settings });
  expect(direct.model.requests[1].parts.filter((part) => part.type === "image")).toHaveLength(2);
});

test("stored values keep their types between scripts, up to 64 MB a session", async () => {
  const { sessionId } = await stack.script(
    'await store("v", { m: new Map([[1n, new Set([NaN])]]), d: new Date(5), b: new Uint8Array([7]) })',
  );
  const read =
    'const v = await load("v"); return [v.m.get(1n).has(NaN), v.d.getTime(), v.b instanceof Uint8Array, await stored(), await load("none") ?? "none"]';
  expect((await stack.script(read, { sessionId })).value).toEqual([true, 5, true, ["v"], "none"]);

  const fill =
    'let n = 0; try { for (;;) await store("big" + n++, "x".repeat(10_000_000)); } catch (error) { return [n, error.message] }';
  expect((await stack.script(fill, { sessionId })).value).toEqual([7, expect.stringContaining("up to 64 MB")]);
});
