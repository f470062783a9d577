import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { calls, fails, holds, runs, says, type Script, together } from "../../client/testing/index.ts";
import { builtFile } from "../../core/host/paths.ts";
import { tempFolder, until } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";
import { describeWithTmux, openWindow } from "../support/tmux.ts";

const stack = useStack();
const PRICED = ["--model", "claude-sonnet-4-5"];

describeWithTmux("the chat in a terminal", () => {
  async function open(script: Script, args: string[], { cwd = tempFolder(), env = {}, columns = 100 } = {}) {
    const { model, client } = await stack.model(script);
    const window = openWindow([process.execPath, builtFile("client/cli/main.js"), ...args], {
      env: { ...stack.env, NO_COLOR: undefined, ...model.env, ...env },
      cwd,
      columns,
    });
    return { window, model, client, cwd };
  }

  test("streams, folds calls, asks with a diff, takes a steer and an answer, and rewinds", async () => {
    const files = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`src/m${n}.ts`, "export {};\n"]));
    const cwd = tempFolder({ ...files, "notes.md": "old\n" });
    const opening = holds(
      together(
        says("I will **look** first."),
        runs(`for (const path of await glob({ pattern: "src/*" })) await read_file({ path });
await edit_file({ path: "notes.md", old_string: "old", new_string: "new" });
await write_file({ path: "b.txt", content: await ask_user({ question: "Which colour?" }) as string });
await edit_file({ path: "notes.md", old_string: "new", new_string: "newer" });`),
      ),
    );
    const { window, model } = await open([opening, says("All done.")], ["start-session", ...PRICED], { cwd });
    await window.shows("claude-sonnet-4-5 · 0 tokens");
    window.type("Update @note");
    await window.shows("→ notes.md");
    window.press("Tab", "C-j");
    window.enter("please");
    await window.shows("● I will");
    window.enter("and be brief");
    await window.shows("and be brief  (queued)");
    opening.release();

    const asking = await window.shows("Allow edit_file?");
    expect(asking).toMatch(/❯ Update @notes.md\n {2}please\n\n● I will look first\./);
    expect(asking).toContain("✓ read_file × 200");
    expect(asking).toMatch(/-old\n.*\+new\n[^]*always: adds edit_file\(/);
    expect(asking).toMatch(/claude-sonnet-4-5 · [1-9][\d,]+ tokens · \$0\.0*[1-9]/);
    expect(window.text("-e")).toContain("\u001b[35mawait");
    window.enter("a");
    await window.shows("┃ Which colour?");
    window.enter("teal");
    await window.shows(/All done\.\n\n {2}2 steps/);
    expect(readFileSync(join(cwd, "notes.md"), "utf8") + readFileSync(join(cwd, "b.txt"), "utf8")).toBe("newer\nteal");
    expect(model.requests[1]!.prompt).toBe("and be brief");

    window.enter("/fork");
    expect(await window.shows("This is the fork")).toContain("All done.");
    window.enter("/rewind");
    await window.shows(/Rewind\?[^]*delete +b\.txt/);
    window.enter("y");
    await window.shows("What this overwrote or deleted is kept");
    expect(readFileSync(join(cwd, "notes.md"), "utf8")).toBe("old\n");
    window.enter("/clear");
    expect(await window.shows(/Reopen the last with: perdure chat --session \w+/)).not.toContain("All done.");
    window.enter("/exit");
    await window.shows("exit code 0");
  });

  test("denies with a reason, cancels on Esc, outlives a worker, detaches and comes back", async () => {
    const cancelled = holds(says("A reply that is never finished"));
    const lost = holds(says("Doomed words that the worker takes with it"));
    const script = [runs('await shell({ command: "touch a" })'), cancelled, lost, says("Second try.")];
    script.push(runs('await shell({ command: "touch b" })'), says("Touched."));
    const { window, model, client, cwd } = await open(script, ["chat", "--id", "kept"]);
    await window.shows("0 tokens");
    window.enter("first");
    await window.shows(/Allow shell\?\n┃ +touch a/);
    window.enter("no, not that one");
    await window.shows("● A reply");
    expect(model.requests[1]!.lastResult).toContain("The user said no: not that one");
    window.press("Escape");
    await window.shows("Cancelled.");

    window.enter("second");
    await window.shows("Doomed");
    await stack.kill("worker");
    expect(await window.shows(/Second try\.\n\n {2}1 step/)).not.toContain("Doomed");
    window.enter("third");
    await window.shows("touch b\n┃");
    window.press("C-d");
    await window.shows("The session waits for you. Come back with: perdure chat --session kept\nexit code 0");

    const command = [process.execPath, builtFile("client/cli/main.js"), "tui", "--continue"];
    const again = openWindow(command, { env: { ...stack.env, ...model.env }, cwd, rows: 60 });
    expect(await again.shows("Allow shell?")).toMatch(/❯ first[^]*Second try/);
    await client.approve("kept", { by: "a second client" });
    expect(await again.shows(/Touched\.\n\n {2}2 steps/)).toContain("allowed by a second client");
    expect([existsSync(join(cwd, "a")), existsSync(join(cwd, "b"))]).toEqual([false, true]);
    again.press("Up");
    await again.shows(/─\n❯ third/);
    again.press("C-l");
    await again.hides("Touched.");
    for (const reply of [cancelled, lost]) reply.release();
  });

  test("an answer is for what was on show when it was begun, and a plan is approved with calls struck out", async () => {
    const reply = holds(runs('for (const path of ["a", "b", "c", "d"]) await mkdir({ path }).catch(() => {});'));
    const { window, cwd } = await open([reply, says("Made.")], ["chat"]);
    await window.shows("0 tokens");
    window.enter("Go");
    await reply.reached;
    window.type("plan");
    await window.shows("❯ plan");
    reply.release();
    await window.shows(": 4 folders");
    window.press("Enter");
    await window.shows("You began that answer before the request showed");
    window.enter("y");
    await window.shows("plan: shows the plan again");
    window.enter("plan");
    await window.shows(/: 3 folders[^]*2\. mkdir: c/);
    window.enter("plan except 2");
    await window.shows("Made.");
    expect(readdirSync(cwd).sort()).toEqual(["a", "b", "d"]);
  });

  test("asks for trust first, and works in a narrow window with no colour", async () => {
    const cwd = tempFolder({ ".perdure/config.json": '{ "system_prompt": "Speak like a sailor." }' });
    const reply = says("# 日本語の見出し\n\nAhoy \u001b[2J\u001b]0;renamed\u0007 there");
    const script = [runs("return 1"), reply];
    const { window, model } = await open(script, ["chat"], { cwd, env: { NO_COLOR: "1" }, columns: 24 });
    expect(await window.shows("Trust this folder?")).not.toContain("❯");
    window.enter("y");
    await window.shows("❯");
    window.enter("Hello");
    const pasted = Array.from({ length: 30 }, (_, n) => `line ${n}`).join("\n");
    await window.shows(/there\n/);
    expect(model.requests[0]!.system).toContain("Speak like a sailor.");
    expect(window.text()).toContain("␛[2J");
    expect(window.tmux("display", "-p", "#{pane_title}")).not.toContain("renamed");
    expect(window.text("-e")).not.toMatch(/\[(\d+;)*3[0-7]m/);

    window.tmux("resize-window", "-x", "9", "-y", "10", ";", "set-buffer", pasted, ";", "paste-buffer", "-p");
    window.type("語");
    await window.shows("語");
    window.press("Enter");
    await until(() => model.requests[2]);
    expect(model.requests[2]!.prompt).toBe(`${pasted}語`);
  });
});

describe("the chat in a pipe", () => {
  async function pipe(script: Script, lines: string[], args: string[] = [], cwd = tempFolder({ "a b.txt": "" })) {
    const { model } = await stack.model(script);
    return { model, ...(await stack.cli(["chat", ...args], { env: model.env, cwd, stdin: lines.join("\r\n") })) };
  }

  test("takes a prompt or a command a line", async () => {
    const lines = ["\ufeff/help", "/files", "/tools ptc", "one", "", "/MODEL gpt-5", "two", "/compact", "/cost"];
    lines.push("/status", "/rewind", "/clear", "three", "/exit", "never");
    const { code, stdout, model } = await pipe((request) => says(`Heard ${request.model}`), lines, PRICED);
    expect(code).toBe(0);
    expect(stdout).toMatch(/\/rewind \[N[^]*a b\.txt\n1 file\n/);
    expect(stdout).toContain(model.requests[0]!.tools[0]!.description);
    expect(stdout).toMatch(/Heard claude-sonnet-4-5\n[^]*Heard gpt-5\n[^]*gpt-5 \(compaction\)[^]*State +completed/);
    expect(stdout).toContain("Nothing was changed. Go ahead with: /rewind 1 --yes");
    expect(stdout).not.toContain("\u001b");
    expect(model.requests).toHaveLength(4);
    expect(model.requests[3]).toMatchObject({ model: "gpt-5", text: "three" });
  });

  test("with --json prints one value, and exits with the first failure", async () => {
    const lines = ["/nonsense", "one", "/resume max_steps 9", "/tools a b"];
    const { code, json } = await pipe([fails(400), says("Again")], lines, ["--json"]);
    expect(code).toBe(2);
    expect(json).toMatchObject({ state: "completed", text: "Again" });
    expect(json.lines.map((line: any) => line.state ?? line.error.message)).toEqual([
      "There is no command /nonsense. See /help.",
      "failed",
      "completed",
      "Use it like this: /tools [NAME | ptc] [--all]",
    ]);
  });

  test("with --json still gives a turn's warnings, on standard error", async () => {
    const servers = tempFolder({ "mcp.json": '{ "mcpServers": { "broken": { "command": "no-such-program" } } }' });
    const { json, stderr } = await pipe([says("Hi")], ["one"], ["--json", "--mcp-config", `${servers}/mcp.json`]);
    expect([json.text, stderr]).toEqual(["Hi", expect.stringMatching(/^Warning: .*broken is unavailable/m)]);
  });

  test("with --events stops at an approval, with exit code 3", async () => {
    const script = [runs('await shell({ command: "true" })')];
    const { code, stdout, model } = await pipe(script, ["/cost", "one", "two"], ["--events"]);
    const events = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect([code, model.requests.length]).toEqual([3, 1]);
    expect([events[0].type, events.at(-1).state]).toEqual(["command", "waiting"]);
  });

  test("lists and runs an extension's commands", async () => {
    const cwd = tempFolder({
      "config.json": '{ "extensions": ["./greet.mjs", "./torn.mjs"] }',
      "torn.mjs": "export function register(",
      "greet.mjs": `export function register(api) {
        api.addCommand({ name: "greet", description: "says hello", run: (name) => "Hello, " + name });
        api.addCommand({ name: "review", description: "asks for a review", run: (path) => ({ prompt: "Review " + path }) });
      }`,
    });
    const lines = ["/greet Ada", "/review a.ts", "/help", "/mend"];
    const { stdout, stderr, model } = await pipe([says("Fine")], lines, ["--config", "config.json"], cwd);
    expect(stdout).toMatch(/^Hello, Ada\nFine\n[^]*\/greet +says hello/);
    expect(model.requests[0]!.prompt).toBe("Review a.ts");
    expect(stderr).toContain("There is no command /mend. See /help.\nextension:torn did not load: ");
  });

  test("/status gives a server's preview URL, and /clear an empty store", async () => {
    const cwd = tempFolder({
      "serve.cjs": `const server = require("http").createServer().listen(0, "127.0.0.1", () =>
        require("fs").writeFileSync("port", String(server.address().port)));`,
    });
    const serve = runs(`await store("key", 1);
      await shell({ command: "node serve.cjs", background: true });
      await shell({ command: "until test -s port; do sleep 0.05; done" });`);
    const script = [serve, says("Up"), runs("return { keys: await stored() }"), says("None")];
    const lines = ["one", "/status", "/tools shell", "/clear", "two"];
    const { stdout, model } = await pipe(script, lines, ["--yes", "--id", "serving"], cwd);
    await stack.client.delete("serving");
    expect(stdout).toMatch(new RegExp(`Process .*node serve.cjs +http://\\S+:${readFileSync(join(cwd, "port"))}`));
    expect(stdout).toMatch(/shell \(built-in\)[^]*Reopen the last with: perdure chat --session serving/);
    expect(model.requests[3]!.lastResult).toBe('{"keys":[]}');
  });

  test("refuses empty input", async () => {
    expect(await pipe([], [])).toMatchObject({ code: 2, stderr: expect.stringContaining("There was no input") });
  });
});

test("slash_command is optional and direct, and runs only the read-only commands", async () => {
  const asked = ["/status", "tools ptc", "/files", "/clear"].map((command) => calls("slash_command", { command }));
  const { model, client } = await stack.model([says("No tool"), together(...asked), says("Done")]);
  const workspace = tempFolder({ "a.txt": "", ".env": "" });
  await client.run("Hi", { workspace });
  const { sessionId } = await client.run("Hi", { workspace, settings: { tools: ["slash_command"] } });
  expect(model.requests.map((request) => request.tools.length)).toEqual([1, 2, 2]);
  expect(model.requests[2]!.results.map((result) => result.text)).toEqual([
    expect.stringContaining(sessionId),
    model.requests[1]!.tools.find((tool) => tool.name === "execute_code")!.description,
    "a.txt\n1 file",
    expect.stringContaining("Only the user can run /clear"),
  ]);
});
