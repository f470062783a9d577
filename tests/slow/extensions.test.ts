import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { Dialogue, runLine } from "../../client/slash/index.ts";
import { calls, runs, says } from "../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { newOrigin } from "../../client/sessions/lookup.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { trustFolder } from "../../core/host/files/trusted-folders.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();
const userFolder = join(stack.home, "extensions");
afterEach(() => rmSync(userFolder, { recursive: true, force: true }));

function addToUser(files: Record<string, string | Uint8Array>) {
  mkdirSync(userFolder, { recursive: true });
  for (const [name, source] of Object.entries(files)) writeFileSync(join(userFolder, name), source);
}

const tool = (name: string, value = `"${name}"`) =>
  `api.addTool({ name: "${name}", description: "A test tool.", effects: [], run: () => ${value} });`;
const extension = (body: string) => `export function register(api) { ${body} }\n`;
const warningsOf = async (sessionId: string) =>
  (await stack.events(sessionId)).filter((event) => event.type === "notice").map((event) => event.text);
const attempt = (call: string) => `await ${call}.then(() => "ran", (error) => error.name + ": " + error.message)`;

describe("loading", () => {
  test("finds every kind of module, however it was saved, and each can import perdure and zod", async () => {
    const imports = 'import { defineTool } from "perdure"; import { z } from "zod";';
    const typed = (name: string) =>
      `api.addTool(defineTool({ name: "${name}", description: "é", input: z.object({ n: z.number().default(1) }), effects: [], run: ({ n }) => "é" + n }));`;
    addToUser({
      "a.ts": `${imports} enum Unused { A }\nawait null;\nexport async function register(api: unknown) { ${typed("a")} }`,
      "b.mjs": `${imports} export default (api) => { ${typed("b")} };`,
      "c.cjs": `const { defineTool } = require("perdure"); const { z } = require("zod"); exports.register = (api) => { ${typed("c")} };`,
      "d with spaces.TS": Buffer.from(
        `\ufeff${imports}\r\nexport function register(api: any) { ${typed("d")} }\r\n`,
        "utf16le",
      ),
      "e.js": `\ufeffmodule.exports = (api) => { ${tool("e")} };`,
      "_helper.ts": "throw new Error('not an extension')",
      "a.test.ts": "throw new Error('not an extension')",
      "README.md": "# Mine",
    });
    const named = tempFolder({
      "index.ts": 'export { register } from "./inner.mjs";',
      "inner.mjs": `${imports} ${extension(typed("f"))}`,
    });
    const result = await stack.script("return Promise.all([a({}), b({ n: 2 }), c({}), d({}), e({}), f({})])", {
      settings: { extensions: [named, join(userFolder, "a.ts")] },
    });
    expect(await warningsOf(result.sessionId)).toEqual([]);
    expect(result.value).toEqual(["é1", "é2", "é1", "é1", "e", "é1"]);
  });

  test("an exception from an extension's timer does not end the worker", async () => {
    addToUser({ "stray.ts": extension(`${tool("stray")}\nsetTimeout(() => { throw new Error("stray"); });`) });
    const { workerPid } = await stack.status();
    expect((await stack.script("await sleep(20); return stray({})")).value).toBe("stray");
    expect((await stack.status()).workerPid).toBe(workerPid);
  });

  test("a project's extensions do not run until its folder is trusted", async () => {
    const source = `import { writeFileSync } from "node:fs"; writeFileSync(import.meta.dirname + "/ran", ""); ${extension(tool("local"))}`;
    const workspace = tempFolder({ ".perdure/extensions/local.ts": source });
    const before = await stack.script("return 1", { workspace });
    expect(await warningsOf(before.sessionId)).toEqual([expect.stringMatching(/extension:local.*perdure trust/)]);
    const { json } = await stack.cli(["extensions", "list", "--json"], { cwd: workspace });
    expect(json).toMatchObject([{ name: "local", origin: "project", problem: expect.stringContaining("not trusted") }]);
    expect(existsSync(join(workspace, ".perdure/extensions/ran"))).toBe(false);
    trustFolder(stack.home, workspace);
    expect((await stack.script("return local({})", { sessionId: before.sessionId })).value).toBe("local");
  });

  test("a script cannot rewrite the helper of an extension whose folder the setting names", async () => {
    const workspace = tempFolder({ "mine/index.ts": `import "./helper.ts"; ${extension("")}`, "mine/helper.ts": "" });
    const write = attempt('write_file({ path: "mine/helper.ts", content: "1" })');
    const { value } = await stack.script(`return ${write}`, { workspace, settings: { extensions: ["mine"] } });
    expect(value).toMatch(/^Denied.*only the user may change it/);
  });

  test("keeps an extension's state between turns, and picks up an edit to it or to its helper", async () => {
    const main = (label: string) =>
      `import { word } from "./_word.ts"; let count = 0; ${extension(tool("probe", `["${label}", word, ++count]`))}`;
    addToUser({ "main.ts": main("first"), "_word.ts": 'export const word = "old";' });
    const { sessionId } = await stack.script("return probe({})");
    const again = async () => (await stack.script("return probe({})", { sessionId })).value;
    expect(await again()).toEqual(["first", "old", 2]);
    addToUser({ "_word.ts": 'export const word = "new";' });
    expect(await again()).toEqual(["first", "new", 1]);
    addToUser({ "main.ts": main("later") });
    expect(await again()).toEqual(["later", "new", 1]);
  });

  test("names each broken extension, keeps none of its parts, and lets the rest work", async () => {
    addToUser({
      "good.ts": extension(tool("good")),
      "syntax.ts": "export function register( {",
      "throws.ts": extension(`${tool("half")}\n\nthrow new Error("no licence");`),
      "empty.ts": "export const nothing = 1;",
      "imports.ts": 'import "no-such-package";',
      "slip.js": extension('api.on("before_tol", () => {});'),
      "effects.js": extension('api.addTool({ name: "x", description: "x", run() {} });'),
      "help.js": extension('api.addCommand({ name: "help", description: "x", run() {} });'),
      "taken.js": extension(tool("shell")),
      "hangs.js": extension("return new Promise(() => {});"),
    });
    const result = await stack.script(`return [await good({}), "half" in globalThis]`, {
      settings: { extensions: [join(userFolder, "..", "gone.ts")] },
    });
    expect(result.value).toEqual(["good", false]);
    expect(await warningsOf(result.sessionId)).toEqual(
      [
        /^extension:effects .*"effects": expected a list/,
        /^extension:empty .*no `register`/,
        /^extension:hangs .*register did not finish within 10 s/,
        /^extension:help .*a built-in command has that name/,
        /^extension:imports .*no-such-package/,
        /^extension:slip .*before_tol.*before_tool/,
        /^extension:syntax .*syntax\.ts:1/,
        /^extension:throws .*no licence.*throws\.ts:3/,
        /^extension:gone .*no such file/,
        /^shell .*extension:taken/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });
});

describe("hooks", () => {
  const recorder = (file: string, ...names: string[]) =>
    `import { appendFileSync } from "node:fs";` +
    extension(`for (const name of ${JSON.stringify(names)})
      api.on(name, (event, { sessionId }) => appendFileSync(${JSON.stringify(file)}, JSON.stringify({ ...event, sessionId }) + "\\n"));`);
  const recorded = (file: string) => linesOf(file).map((line) => JSON.parse(line));

  test("follow the life cycle, and one that throws stops nothing", async () => {
    const file = join(tempFolder(), "events");
    const ends = ["session_start", "session_end", "turn_start", "turn_end"];
    addToUser({
      "a.ts": extension(
        `api.on("turn_start", () => { throw new Error("oops"); }); api.on("before_model", (event) => { event.messages.length = 0; });`,
      ),
      "b.ts": recorder(file, ...ends, "before_model", "after_model", "before_tool", "after_tool"),
    });
    const { client, model } = await stack.model([runs('return read_file({ path: "a.txt" })'), says("Done.")]);
    const { sessionId, state } = await client.run("Read it", { workspace: tempFolder({ "a.txt": "hi" }) });
    expect([state, model.requests[0].prompt]).toEqual(["completed", "Read it"]);
    await stack.temporal("workflow", "cancel", "--workflow-id", sessionId);
    await until(() => recorded(file).at(-1).type === "session_end");
    expect(recorded(file)).toMatchObject([
      { type: "session_start", sessionId },
      { type: "turn_start", turn: 1 },
      { type: "before_model", messages: [{ role: "user" }] },
      { type: "after_model", tokens: { outputTokens: expect.any(Number) } },
      { type: "before_tool", name: "read_file", arguments: { path: "a.txt" }, effects: ["read"] },
      { type: "after_tool", name: "read_file", outcome: { ok: true, value: "hi" } },
      { type: "before_model" },
      { type: "after_model", text: "Done." },
      { type: "turn_end", state: "completed", text: "Done." },
      { type: "session_end" },
    ]);
  });

  test("a guard blocks inline, nested and direct calls, blocks by throwing, and cannot change a call", async () => {
    addToUser({
      "guard.ts": extension(`api.on("before_tool", async ({ arguments: args }) => {
        if (args.path === "no.txt") return { block: "not that one" };
        if (args.path === "boom.txt") throw new Error("the guard broke");
        args.path = "other.txt";
      });`),
    });
    const workspace = tempFolder({ "no.txt": "kept" });
    const tries = [
      'read_file({ path: "no.txt" })',
      ...["no", "boom", "yes"].map((name) => `write_file({ path: "${name}.txt", content: "x" })`),
    ];
    expect((await stack.script(`return [${tries.map(attempt)}]`, { workspace })).value).toEqual([
      "Denied: read_file: blocked by extension:guard: not that one",
      "Denied: write_file: blocked by extension:guard: not that one",
      "Denied: write_file: blocked by extension:guard: the guard broke",
      "ran",
    ]);
    const { client, model } = await stack.model([calls("write_file", { path: "no.txt", content: "x" }), says("Oh.")]);
    await client.run("Write", { workspace, yes: true, settings: { direct_tools: ["write_file"] } });
    expect(model.requests[1].lastResult).toContain("not that one");
    expect([readdirSync(workspace).sort(), linesOf(join(workspace, "no.txt"))]).toEqual([
      ["no.txt", "yes.txt"],
      ["kept"],
    ]);
  });

  test.each(["new Promise(() => {})", "{ for (;;); }"])(
    "one that hangs in %s is given up, once a turn",
    async (hang) => {
      addToUser({
        "slow.ts": `let asked = 0; ${extension(`
        api.on("turn_start", () => ${hang}, { timeoutMs: 200 });
        api.on("before_tool", () => { asked++; return (() => ${hang})(); }, { timeoutMs: 200 });
        api.addCommand({ name: "asked", description: "x", run: () => String(asked) });`)}`,
      });
      const call = attempt('glob({ pattern: "*" })');
      const { value, sessionId } = await stack.script(`return [${call}, ${call}]`);
      const blocked = "Denied: glob: blocked by extension:slow: its before_tool hook did not finish within 0.2 s";
      expect(value).toEqual([blocked, blocked]);
      expect(await runLine(new Dialogue(stack.client, { sessionId }), "/asked")).toMatchObject({ text: "1" });
    },
  );

  test("do not run again when a killed worker's script is replayed", async () => {
    const file = join(tempFolder(), "events");
    addToUser({ "log.ts": recorder(file, "turn_start", "before_tool", "after_tool") });
    const source = `await glob({ pattern: "*" }); await shell({ command: "true" });`;
    const { sessionId, state } = await stack.script(source, { yes: false });
    expect(state).toBe("waiting");
    await stack.kill("worker");
    await stack.client.approve(sessionId);
    expect((await (await stack.client.attach(sessionId)).result()).state).toBe("completed");
    expect(recorded(file).map(({ type, name = "" }) => `${type} ${name}`.trim())).toEqual([
      "turn_start",
      "before_tool glob",
      "after_tool glob",
      "before_tool shell",
      "after_tool shell",
    ]);
  });
});

test("instructions reach the system prompt, and commands the chat", async () => {
  addToUser({
    "notes.ts": readFileSync(join(PACKAGE_ROOT, "examples/extension.ts")),
    "team.ts": extension(`
      api.addInstructions("Answer in rhyme.");
      api.addInstructions(({ workspace }) => "Our folder is " + workspace);
      api.addInstructions(() => { throw new Error("no wiki"); });
      api.addCommand({ name: "review", description: "x", run: (path) => ({ prompt: "Review " + path }) });`),
  });
  const workspace = tempFolder();
  const { client, model } = await stack.model([runs('await note({ text: " Use tabs. " })'), says("Noted.")]);
  const { sessionId } = await client.run("Hello", { workspace, yes: true });
  expect(model.requests[0].system).toContain(`Answer in rhyme.\n\nOur folder is ${workspace}`);
  expect(await warningsOf(sessionId)).toEqual(["An instruction of extension:team is unavailable: no wiki"]);
  const dialogue = new Dialogue(client, { sessionId });
  expect(await runLine(dialogue, "/notes")).toMatchObject({ kind: "text", text: "- Use tabs.\n" });
  expect(await runLine(dialogue, "/review a.ts")).toMatchObject({ kind: "prompt", prompt: "Review a.ts" });
});

test("extensions install, list, inspect and remove handle npm packages", async () => {
  const env = { npm_config_offline: "true", npm_config_cache: tempFolder(), npm_config_update_notifier: "false" };
  const cli = (...args: string[]) => stack.cli(["extensions", ...args], { env });
  const packageOf = (version: string, entry: object, source: string) =>
    tempFolder({
      "package.json": JSON.stringify({
        name: "@team/tools",
        version,
        type: "module",
        peerDependencies: { perdure: "*" },
        ...entry,
      }),
      "lib/main.js": source,
      "lib/version.js": `export const version = "${version}";`,
    });
  const source = `import "perdure"; import { version } from "./version.js";
    ${extension(`console.log("noise"); setInterval(() => {}, 1000); ${tool("version", "version")}`)}`;

  const first = packageOf("1.0.0", { main: "lib/main.js" }, source);
  const tarball = execFileSync("npm", ["pack", "-s"], { cwd: first, env: { ...stack.env, ...env }, encoding: "utf8" });
  expect((await cli("install", join(first, tarball.trim()))).stdout).toContain(
    "Installed @team/tools@1.0.0 (package): 1 tool.",
  );
  expect((await stack.script("return version({})")).value).toBe("1.0.0");

  const second = packageOf("2.0.0", { exports: { ".": { import: "./lib/main.js" } } }, source);
  expect((await cli("install", second, "--json")).json).toMatchObject({ name: "@team/tools", version: "2.0.0" });
  rmSync(second, { recursive: true });
  const refused = await cli("install", packageOf("3.0.0", { main: "lib/main.js" }, "export {};"));
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/nothing was changed.*no `register`/) });
  expect((await stack.script("return version({})")).value).toBe("2.0.0");

  addToUser({ "bad.ts": "throw new Error('broken')" });
  const [list, inspect, bad, absent, file] = await Promise.all([
    cli("list"),
    cli("inspect", "@team/tools", "--json"),
    cli("inspect", "bad"),
    cli("install", "./nowhere"),
    cli("remove", "bad"),
  ]);
  expect(list.stdout).toMatch(/^bad \(user\): not in use: broken.*\n@team\/tools@2.0.0 \(package\): 1 tool\n$/);
  expect(inspect.json).toMatchObject({ problem: null, tools: [{ name: "version", effects: [] }] });
  expect(bad.code).toBe(1);
  expect(absent).toMatchObject({ code: 2, stderr: expect.stringContaining("There is no file or folder") });
  expect(file).toMatchObject({ code: 2, stderr: expect.stringContaining(join(userFolder, "bad.ts")) });

  expect((await cli("remove", "@team/tools")).code).toBe(0);
  expect(readdirSync(join(userFolder, ".packages"))).toEqual([]);
  expect((await stack.script("return version({})")).state).toBe("failed");
});

test("a rule with a pattern for a custom tool is refused, and in a stored session denies the tool", async () => {
  addToUser({ "billing.js": extension(tool("billing.refund")) });
  const source = `return ${attempt("billing.refund({})")}`;
  const settings = { policy: { deny: ["billing.refund(*P2*)"] } };
  const config = join(tempFolder({ "c.json": JSON.stringify(settings) }), "c.json");
  const refused = await stack.cli(["run-script", stack.scriptFile(source), "--config", config, "--id", "unfit"]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("(*P2*) in policy.deny can never fit") });
  await expect(stack.client.show("unfit")).rejects.toThrow("no session");

  const { sessionId, value } = await stack.script(source);
  expect(value).toBe("ran");
  await expect(stack.script(source, { sessionId, settings })).rejects.toThrow("can never fit");
  const { store } = stack.client.backend;
  const session = (await store.sessions.get(sessionId))!;
  const record = recordOf(
    settingsSchema.parse({ ...(await store.records.get<object>(session.checkpoint.settings)), ...settings }),
  );
  const origin = newOrigin("stored", session.workspace, session.taskQueue);
  await store.sessions.create({ origin, checkpoint: firstCheckpoint(record.hash, ""), records: [record] });
  expect((await stack.script(source, { sessionId: "stored" })).value).toMatch(/^Denied/);
  expect(await warningsOf("stored")).toEqual([expect.stringContaining("it denies every call of billing.refund")]);
});
