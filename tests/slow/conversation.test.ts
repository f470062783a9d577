import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { calls, fails, holds, runs, says, thinks, together } from "../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useOwnStack } from "../support/harness.ts";

const stack = useOwnStack();

describe("the command line", () => {
  test("a prompt becomes a script, whose calls show as one line each", async () => {
    const { model } = await stack.model([
      thinks(
        "Let me look.",
        runs('await write_file({ path: "b.txt", content: await read_file({ path: "a.txt" }) }); return "copied";'),
      ),
      says("Done.\u001b[2J"),
    ]);
    const cwd = tempFolder({ "a.txt": "hello", ".agents/commands/copy.md": "Copy $1" });
    const { code, stdout, stderr } = await stack.cli(["start-session", "/copy it", "--yes", "--id", "copy"], {
      cwd,
      env: model.env,
    });
    expect([code, stdout]).toEqual([0, "Done.␛[2J\n"]);
    expect(stderr).toMatch(/● execute_code\n.*\n {2}→ read_file: a\.txt\n {2}→ write_file: b\.txt\n/);
    expect(stderr).toContain(`${(await stack.status()).uiUrl}/namespaces/default/workflows/copy`);
    expect(readFileSync(join(cwd, "b.txt"), "utf8")).toBe("hello");
    expect(model.requests[1].lastResult).toBe("copied");

    const shown = await stack.cli(["show", "copy"]);
    expect(shown.stdout).toMatch(/State +completed[^]*> Copy it[^]*→ write_file: b\.txt[^]*Done\./);
    expect((await stack.cli(["delete", "cop"])).code).toBe(2);
    expect((await stack.cli(["show", "copy", "--script"])).stdout).toMatch(/^await write_file.*"copied";\n$/);
    expect((await stack.cli(["list", "--json", "--workspace", cwd])).json).toMatchObject([
      { sessionId: "copy", title: "Copy it" },
    ]);
  });

  test("--json gives the turn's shape, and --events its log", async () => {
    const file = stack.scriptFile("console.log('hi'); return { twice: input.n * 2 };");
    const { code, json } = await stack.cli(["run-script", file, "--input", '{"n": 21}', "--json"]);
    expect(code).toBe(0);
    expect(json).toMatchObject({
      state: "completed",
      text: "",
      value: { twice: 42 },
      error: null,
      usage: { steps: 0 },
      pending: [],
    });
    const { stdout } = await stack.cli(["attach", json.sessionId, "--events"]);
    const types = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).type);
    expect(types).toEqual(["session", "tool_call", "log", "tool_result", "session", "result"]);
  });

  test.each([
    [["run-script", "missing.ts"], /no such file/],
    [["start-session", "hi", "--max-steps", "many"], /Give a number/],
    [["start-session", "hi", "--id", "../up"], /cannot be a session id/],
    [["start-session", "hi", "--workspace", "nowhere"], /not a folder/],
    [["start-session", " "], /prompt is empty/],
    [["start-session", "hi", "--provider", "anthropic"], /ANTHROPIC_API_KEY/],
    [["send", "nobody", "hi"], /no session "nobody"/],
    [["frobnicate"], /unknown command/],
  ])("%j is wrong usage", async (args, message) => {
    const { code, stderr } = await stack.cli(args);
    expect(code).toBe(2);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test("a failed script exits with 1 and names its line", async () => {
    const { code, json } = await stack.cli([
      "run-script",
      stack.scriptFile('\nawait read_file({ path: "gone" });'),
      "--json",
    ]);
    expect(code).toBe(1);
    expect(json.error.message).toMatch(/^read_file: .*\(line 2\)$/);
  });

  test("Ctrl-C cancels the turn and says how to resume, while a closed terminal only detaches", async () => {
    const first = holds(says("One moment, please."));
    const second = holds(says("Here is the answer."));
    const { model, client } = await stack.model([first, second]);
    const interrupted = stack.spawnCli(["start-session", "Hi", "--id", "sigint"], { env: model.env });
    await first.reached;
    interrupted.child.kill("SIGINT");
    expect(await interrupted.done).toMatchObject({
      code: 130,
      stderr: expect.stringContaining("perdure resume sigint"),
    });

    const closed = stack.spawnCli(["resume", "sigint"], { env: model.env });
    await second.reached;
    closed.child.kill("SIGHUP");
    await closed.done;
    second.release();
    expect(await (await client.attach("sigint")).result()).toMatchObject({
      state: "completed",
      text: "Here is the answer.",
    });
  });

  test("a turn runs with its command's environment, and no key is stored or seen by a command", async () => {
    const { model } = await stack.model([
      runs('return (await shell({ command: "echo $FLAVOUR:$ANTHROPIC_API_KEY" })).stdout'),
      says("ok"),
    ]);
    const { json } = await stack.cli(["start-session", "Go", "--yes", "--json"], {
      env: { ...model.env, FLAVOUR: "mint" },
    });
    expect(model.requests[1].lastResult).toBe("mint:\n");
    expect(json.state).toBe("completed");
    const holders = readdirSync(stack.home, { recursive: true, encoding: "utf8" }).filter((name) => {
      const path = join(stack.home, name);
      return (
        statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(model.env.ANTHROPIC_API_KEY)
      );
    });
    expect(holders).toEqual([]);
  });
});

describe("a conversation", () => {
  test("a prompt sent during a turn reaches the model at its next step", async () => {
    const first = holds(runs("return 1"));
    const { model, client } = await stack.model([first, says("Both done.")]);
    const turn = await client.start("First", { workspace: tempFolder() });
    await first.reached;
    const steering = await client.send(turn.sessionId, "Second");
    first.release();
    expect((await turn.result()).text).toBe("Both done.");
    expect((await steering.result()).text).toBe("Both done.");
    expect(model.requests.map((request) => request.prompt)).toEqual(["First", "Second"]);
  });

  test("the limit on steps pauses the turn, and resume goes on", async () => {
    const { model, client } = await stack.model([runs("return 1"), runs("return 2"), runs("return 3"), says("End")]);
    const paused = await client.run("Count", { workspace: tempFolder(), settings: { max_steps: 2 } });
    expect(paused).toMatchObject({ state: "paused", reason: expect.stringContaining("2 steps"), usage: { steps: 2 } });
    expect((await stack.cli(["attach", paused.sessionId])).code).toBe(3);
    expect(await (await client.resume(paused.sessionId)).result()).toMatchObject({ state: "completed", text: "End" });
    expect(model.requests).toHaveLength(4);
  });

  test("the loop guard stops the third equal call, but not a wait on a process", async () => {
    const looping = await stack.model(() => runs('return await shell({ command: "false" })'));
    const stopped = await looping.client.run("Go", { workspace: tempFolder(), yes: true });
    expect(stopped).toMatchObject({ state: "paused", reason: expect.stringContaining("loop") });
    expect(looping.model.requests).toHaveLength(3);

    const wait = runs('return (await process.status({ process_id: await load("id") })).status');
    const start = runs('await store("id", (await shell({ command: "sleep 100", background: true })).process_id)');
    const end = runs('await process.stop({ process_id: await load("id") })');
    const { client } = await stack.model([start, wait, wait, wait, wait, end, says("Stopped")]);
    expect((await client.run("Go", { workspace: tempFolder(), yes: true })).text).toBe("Stopped");
  });

  test("mistakes go back to the model as errors that it can fix", async () => {
    const { model, client } = await stack.model([
      together(
        runs('await read_file({ pth: "a" })'),
        calls("read_file", { path: "a" }),
        calls("teleport"),
        calls("execute_code", {}),
        runs(
          'console.log("so far"); await write_file({ path: "a", content: "1" });\nawait read_file({ path: "gone" })',
        ),
        runs("return await previous_results()"),
      ),
      says("Sorry"),
    ]);
    await client.run("Go", { workspace: tempFolder(), yes: true });
    const [misspelt, direct, unknown, empty, failed, previous] = model.requests[1].results.map((result) => result.text);
    expect(misspelt).toMatch(/Nothing ran[^]*pth[^]*path: string/);
    expect(direct).toContain('return await read_file({"path":"a"});');
    expect(unknown).toContain("The tools are: execute_code");
    expect(empty).toContain('"code"');
    expect(failed).toMatch(/line 2.*read_file: [^]*so far[^]*write_file: a/);
    expect(JSON.parse(previous)).toEqual([
      { name: "write_file", arguments: { path: "a", content: "1" }, value: { bytes: 1 } },
    ]);
  });

  test("what goes to the model is capped, keeping head and tail, and is well-formed", async () => {
    const { model, client } = await stack.model([
      runs('console.log("start", "😀".repeat(50_000), "\\ud83d end"); return "a" + "😀".repeat(50_000) + "z"'),
      says("ok"),
    ]);
    expect((await client.run("Go", { workspace: tempFolder() })).state).toBe("completed");
    const result = model.requests[1].lastResult!;
    expect(result.length).toBeLessThan(31_000);
    expect(result).toMatch(/^start[^]*left out[^]*end\n\nReturned: a[^]*left out[^]*z$/);
  });

  test("a pause takes effect during a provider's outage", async () => {
    const { client } = await stack.model([fails(529, "Overloaded", { "retry-after": "3000" }), says("Back")]);
    const turn = await client.start("Go", { workspace: tempFolder() });
    await until(async () => (await stack.events(turn.sessionId)).some((event) => event.type === "retry"));
    await client.pause(turn.sessionId);
    expect((await turn.result()).state).toBe("paused");
    expect((await (await client.resume(turn.sessionId)).result()).text).toBe("Back");
  });

  test("one script searches a real source tree, and no file's text reaches the model", async () => {
    const tree = join(PACKAGE_ROOT, "node_modules/rxjs");
    const report = join(tempFolder(), "report.txt");
    const script = `
      const paths = await glob({ pattern: "**/*.{js,ts}", gitignore: false });
      const hits: string[] = [];
      for (const path of paths) if ((await read_file({ path })).includes("Subscriber")) hits.push(path);
      await write_file({ path: ${JSON.stringify(report)}, content: hits.join("\\n") });
      return { files: paths.length, hits: hits.length };`;
    const { model, client } = await stack.model([runs(script), says("Written")]);
    await client.run("Search", {
      workspace: tree,
      yes: true,
      settings: { policy: { allowed_paths: [join(report, "..")] } },
    });

    const files = readdirSync(tree, { recursive: true, encoding: "utf8" }).filter((name) => /\.[jt]s$/.test(name));
    const hits = files.filter((name) => readFileSync(join(tree, name), "utf8").includes("Subscriber")).sort();
    expect(files.length).toBeGreaterThan(1000);
    expect(linesOf(report)).toEqual(hits);
    expect(model.requests[1].lastResult).toBe(JSON.stringify({ files: files.length, hits: hits.length }));
    expect(model.requests[1].text.length).toBeLessThan(1000);
  });

  test("the system prompt names the workspace and holds its guide", async () => {
    const { model, client } = await stack.model([says("ok")]);
    const workspace = tempFolder({ "AGENTS.md": "\ufeffUse tabs.\r\n", "CLAUDE.md": "Use spaces." });
    await client.run("Hi", { workspace, settings: { system_prompt: "Speak French." } });
    const { system, tools } = model.requests[0];
    expect(system).toMatch(new RegExp(`${workspace}.*\\d{4}-\\d\\d-\\d\\d[^]*Speak French[^]*Use tabs\\.$`));
    expect(tools.map((tool) => tool.name)).toEqual(["execute_code"]);
    expect(tools[0].description).not.toContain("calculator");
  });

  test("a taken id is refused, and an idempotency key makes a repeat one turn", async () => {
    const workspace = tempFolder();
    const source = 'await shell({ command: "echo x >> ledger" })';
    await stack.script(source, { id: "once", workspace, idempotencyKey: "k" });
    expect((await stack.script(source, { id: "once", workspace, idempotencyKey: "k" })).state).toBe("completed");
    await expect(stack.script(source, { id: "once", workspace })).rejects.toThrow("already a session once");
    expect(linesOf(join(workspace, "ledger"))).toEqual(["x"]);
  });
});

describe("a script", () => {
  test.each([
    ["while (true) {}", /endless loop/],
    ["await sleep(1); while (true) {}", /endless loop/],
    ["const m = new Map(); for (let i = 0; ; i++) m.set(i, { i });", /memory/],
    ["await new Promise(() => {})", /never settle/],
    ['for (;;) console.log("x".repeat(1000));', /endless loop/],
  ])("%s fails with a plain reason, once, and the worker lives", async (source, reason) => {
    const { workerPid } = await stack.status();
    const workspace = tempFolder();
    const settings = { script_cpu_seconds: reason.source === "endless loop" ? 0.3 : 30, script_memory_mb: 32 };
    const result = await stack.script(`await shell({ command: "echo x >> ledger" });\n${source}`, {
      workspace,
      settings,
    });
    expect(result).toMatchObject({ state: "failed", error: { message: expect.stringMatching(reason) } });
    expect(linesOf(join(workspace, "ledger"))).toEqual(["x"]);
    expect((await stack.status()).workerPid).toBe(workerPid);
  });

  test("Promise.all really overlaps calls", async () => {
    const meet = (me: string, other: string) =>
      `shell({ command: "touch ${me}; until [ -e ${other} ]; do sleep 0.02; done; echo ${me}" })`;
    const { value } = await stack.script(
      `return (await Promise.all([${meet("a", "b")}, ${meet("b", "a")}])).map((run) => run.stdout)`,
    );
    expect(value).toEqual(["a\n", "b\n"]);
  });

  test("calls that were not awaited still happen, and a timer that lost a race holds nothing up", async () => {
    const workspace = tempFolder();
    const source = `
      ["a", "b"].forEach(async (path) => { await mkdir({ path }); await write_file({ path: path + "/f", content: "" }); });
      return await Promise.race([sleep(86_400_000), sleep(5).then(() => "first")]);`;
    expect((await stack.script(source, { workspace })).value).toBe("first");
    expect([existsSync(join(workspace, "a/f")), existsSync(join(workspace, "b/f"))]).toEqual([true, true]);
  });

  test("reads take the inline lane, unless the setting empties it", async () => {
    const inline = async (settings: object) => {
      const { sessionId } = await stack.script('await read_file({ path: "a" })', {
        workspace: tempFolder({ a: "" }),
        settings,
      });
      return (await stack.events(sessionId)).find((event) => event.type === "tool_result").inline;
    };
    expect([await inline({}), await inline({ inline: [] })]).toEqual([true, undefined]);
  });
});
