import { lstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "@jest/globals";
import { tempFolder, until } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";
import { oauthServer } from "../support/mcp/oauth-server.ts";
import { officialServer, plainHttpServer, stdioServer } from "../support/mcp/servers.ts";

const stack = useStack();

const configOf = (mcpServers: object) => join(tempFolder({ "mcp.json": JSON.stringify({ mcpServers }) }), "mcp.json");

const run = (source: string, servers: object, flags = ["--yes"], cwd = tempFolder()) =>
  stack.cli(["run-script", stack.scriptFile(source), "--mcp-config", configOf(servers), "--json", ...flags], { cwd });

const attach = async (id: string) => (await stack.cli(["attach", id, "--json"])).json;
const history = (id: string) => stack.temporal("workflow", "show", "--workflow-id", id, "--output", "json");
const count = (lines: string[], wanted: string) => lines.filter((line) => line === wanted).length;

test("the official servers work end to end, beside one that crashes", async () => {
  const workspace = tempFolder({ "in.txt": "héllo", "dot.png": "pixels" });
  const servers = {
    files: officialServer("filesystem", "${workspaceFolder}"),
    everything: officialServer("everything"),
    broken: stdioServer("broken").settings,
  };
  const source = `
    const { content } = await mcp.files.read_text_file({ path: "in.txt" });
    await mcp.files.write_file({ path: "out.txt", content: content.toUpperCase() });
    const weather = await mcp.everything["get-structured-content"]({ location: "Chicago" });
    const resources = await list_resources({});
    return {
      sum: await mcp.everything["get-sum"]({ a: 1, b: 2 }),
      humidity: weather.humidity,
      image: (await mcp.everything["get-tiny-image"]({})).media[0],
      file: (await mcp.files.read_media_file({ path: "dot.png" })).media?.[0],
      text: typeof (await get_resource({ uri: resources[0].uri })),
      blob: await get_resource({ uri: "demo://resource/dynamic/blob/1" }),
      error: await mcp.files.read_text_file({ path: "none.txt" }).catch((error) => error.message),
    };`;
  const { json, stderr } = await run(source, servers, ["--yes"], workspace);
  expect(json).toMatchObject({
    state: "completed",
    value: {
      sum: "The sum of 1 and 2 is 3.",
      humidity: expect.any(Number),
      image: { media: expect.any(String), mime_type: "image/png" },
      file: { mime_type: "image/png", bytes: 6 },
      text: "string",
      blob: { media: expect.any(String) },
      error: expect.stringMatching(/^mcp\.files\.read_text_file: ENOENT/),
    },
  });
  expect(readFileSync(join(workspace, "out.txt"), "utf8")).toBe("HÉLLO");
  expect(stderr + JSON.stringify(await stack.events(json.sessionId))).toMatch(/mcp\.broken.*exited with code 3/);
});

test("a call needs approval unless its server's hints are trusted", async () => {
  const { settings } = stdioServer();
  const source = `await mcp.trusted.echo({ value: 1 }); await mcp.other.echo({ value: 2 });`;
  const { code, json } = await run(source, { trusted: { ...settings, trust_hints: true }, other: settings }, []);
  expect([code, json.pending]).toMatchObject([3, [{ kind: "approval", tool: "mcp.other.echo" }]]);
});

test("after a worker is killed mid-call, a task is found again, and only a call that is safe to repeat runs again", async () => {
  const [once, again, tasks] = [stdioServer(), stdioServer(), await plainHttpServer()];
  const file = join(tempFolder(), "go");
  const source = `
    const args = { file: ${JSON.stringify(file)} };
    return await Promise.all([mcp.once.wait_for(args).catch((error) => error.name), mcp.again.wait_for(args), mcp.tasks.job(args)]);`;
  const running = run(source, {
    once: once.settings,
    again: { ...again.settings, safe_to_repeat: ["wait_for"] },
    tasks: tasks.settings,
  });
  const calls = () => [once, again].map((server) => count(server.notes(), "call wait_for"));
  await until(() => !calls().includes(0) && tasks.notes().includes("poll"));
  await stack.kill("worker");
  writeFileSync(file, "done");
  expect((await running).json.value).toEqual(["OutcomeUnknown", "done", "done"]);
  expect([...calls(), count(tasks.notes(), "call job")]).toEqual([1, 2, 1]);
});

test("cancel reaches the server", async () => {
  const server = stdioServer();
  const running = run("await mcp.s.hang({});", { s: server.settings }, ["--yes", "--id", "cancelled"]);
  await until(() => server.notes().includes("call hang"));
  await stack.cli(["cancel", "cancelled"]);
  await until(() => server.notes().includes("cancelled"));
  expect((await running).code).toBe(130);
});

test("a 4 MB result is fetched once, and stays out of the history", async () => {
  const server = stdioServer();
  const source = `const big = await mcp.s.big({ bytes: 4_000_000 }); await mcp.s.echo({ value: 1 }); return big.length;`;
  const { json } = await run(source, { s: server.settings });
  expect(json.value).toBe(4_000_000);
  expect(count(server.notes(), "call big")).toBe(1);
  expect((await history(json.sessionId)).length).toBeLessThan(200_000);
});

test("questions of both revisions, as forms and as pages, are settled with answer", async () => {
  const source = `
    const form = await mcp.modern.ask({ message: "Who?" });
    return [form, await mcp.everything["trigger-url-elicitation"]({ url: "https://example.com/pay" })];`;
  const servers = { modern: stdioServer("modern").settings, everything: officialServer("everything") };
  const { code, json } = await run(source, servers);
  const id = json.sessionId;
  expect([code, json.pending]).toMatchObject([3, [{ kind: "question", tool: "mcp.modern.ask" }]]);

  expect((await stack.cli(["answer", id, '{"size": "large"}'])).code).toBe(2);
  await stack.cli(["answer", id, '{"name": "Ada"}']);
  expect((await attach(id)).pending).toMatchObject([{ kind: "question", url: "https://example.com/pay" }]);
  await stack.cli(["answer", id, "done"]);
  expect((await attach(id)).value).toEqual([
    { action: "accept", content: { name: "Ada", size: 3 } },
    expect.stringContaining("User completed"),
  ]);
});

test("a literal secret reaches the server, and nothing but the session's environment file", async () => {
  const secret = "correct-horse-battery";
  const env = { API_KEY: secret };
  const servers = { s: { ...stdioServer().settings, env }, broken: { ...stdioServer("broken").settings, env } };
  const { json } = await run("return await mcp.s.reversed({ variable: 'API_KEY' });", servers);
  expect(json.value).toBe(secret.split("").reverse().join(""));
  const holders = readdirSync(stack.home, { recursive: true, encoding: "utf8" })
    .map((name) => join(stack.home, name))
    .filter((path) => lstatSync(path).isFile() && readFileSync(path).includes(secret))
    .map((path) => basename(path));
  expect(holders).toEqual(["between-turns.json"]);
});

test("mcp login lets scripts use a server behind OAuth", async () => {
  const { settings } = await oauthServer();
  const flags = ["--mcp-config", configOf({ s: settings })];
  expect(await stack.cli(["mcp", "login", "other", "--user", "north", ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Choose one of s"),
  });
  const login = stack.spawnCli(["mcp", "login", "s", ...flags], { env: { BROWSER: "" } });
  await fetch(await until(() => /^http.*\n/m.exec(login.output.stderr)?.[0]));
  expect(await login.done).toMatchObject({ code: 0, stdout: "Logged in to s.\n" });
  expect((await run("return await mcp.s.echo({ value: 'in' });", { s: settings })).json.value).toBe("in");
});
