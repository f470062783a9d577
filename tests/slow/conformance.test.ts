import { randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import type { ScriptOptions } from "../../client/client.ts";
import { calls, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { listen, officialServer } from "../support/mcp/servers.ts";

// What both engines promise. Each test is written once, and gives its script in both languages.

const stack = useStack();

describe.each([
  { language: "typescript", extension: "ts", codeTool: "execute_code" },
  { language: "python", extension: "py", codeTool: "execute_python" },
] as const)("$language", ({ language, extension, codeTool }) => {
  type Sources = { ts: string; py: string };

  /** A fresh session in a fresh workspace, driven through the command line. */
  function session() {
    const [id, workspace] = [randomUUID(), tempFolder()];
    const cli = (...args: string[]) => stack.cli([...args, "--json"], { cwd: workspace });
    return {
      id,
      cli,
      file: (name: string) => join(workspace, name),
      run: (sources: Sources, ...flags: string[]) =>
        cli("run-script", stack.scriptFile(sources[extension], extension), "--id", id, ...flags),
    };
  }

  /** Through the library, which is quicker. */
  const script = (sources: Sources, options?: ScriptOptions) =>
    stack.script(sources[extension], { language, ...options });
  const outcomeOf = async (id: string) => (await stack.client.attach(id)).result();

  test("20 shell effects happen once each through a worker kill, with the same clock and randomness", async () => {
    const { id, run, cli, file } = session();
    const hold = "until [ -e go ]; do sleep 0.05; done";
    const sources = {
      ts: `const stamp = Date.now() + "-" + Math.random();
        for (let n = 0; n < 20; n++) await shell({ command: \`echo \${n} \${stamp} >> effects; \${n === 9 ? "${hold}" : ""}\` });
        return stamp;`,
      py: `import random, time
stamp = f"{time.time()}-{random.random()}"
for n in range(20):
    await shell(command=f"echo {n} {stamp} >> effects; " + ("${hold}" if n == 9 else ""))
stamp`,
    };
    await run(sources, "--yes", "--detach");
    await until(() => linesOf(file("effects")).length === 10);
    await stack.kill("worker");
    writeFileSync(file("go"), "");

    const { code, json } = await cli("attach", id);
    expect([code, json.state]).toEqual([0, "completed"]);
    expect(linesOf(file("effects"))).toEqual(Array.from({ length: 20 }, (_, n) => `${n} ${json.value}`));
    expect(await stack.events(id)).toContainEqual(expect.objectContaining({ type: "replay" }));
  });

  test("an approval waits across a restart, and a denial can be caught", async () => {
    const { id, run, cli, file } = session();
    const waiting = await run({
      ts: `await shell({ command: "echo first >> effects" });
        try { await shell({ command: "echo second >> effects" }); } catch (e) { return e.name; }`,
      py: `await shell(command="echo first >> effects")
try:
    await shell(command="echo second >> effects")
except Denied as e:
    return e.name`,
    });
    expect(waiting).toMatchObject({ code: 3, json: { state: "waiting", pending: [{ tool: "shell" }] } });
    await stack.kill("worker");
    expect(existsSync(file("effects"))).toBe(false);

    await cli("approve", id);
    expect((await outcomeOf(id)).pending).toMatchObject([{ arguments: { command: "echo second >> effects" } }]);
    await cli("deny", id);
    expect(await outcomeOf(id)).toMatchObject({ state: "completed", value: "Denied" });
    expect(linesOf(file("effects"))).toEqual(["first"]);
  });

  test("calls in parallel overlap, and cancel stops them", async () => {
    const { id, run, cli, file } = session();
    const sources = {
      ts: `await Promise.all([1, 2].map((n) => shell({ command: \`echo \${n} >> started; sleep 600\` })));
        await write_file({ path: "after", content: "" });`,
      py: `import asyncio
await asyncio.gather(*[shell(command=f"echo {n} >> started; sleep 600") for n in [1, 2]])
await write_file(path="after", content="")`,
    };
    await run(sources, "--yes", "--detach");
    await until(() => linesOf(file("started")).length === 2);
    await cli("cancel", id);
    expect(await cli("attach", id)).toMatchObject({ code: 130, json: { state: "cancelled" } });
    expect(existsSync(file("after"))).toBe(false);
  });

  test.each([
    ["CpuLimitError", { script_cpu_seconds: 0.5 }, "await sleep(1); for (;;);", "await sleep(1)\nwhile True: pass"],
    [
      "MemoryLimitError",
      { script_memory_mb: 16 },
      "const all = []; for (;;) all.push(new Array(9999).fill(1));",
      "kept = []\nwhile True: kept.append([1] * 9999)",
    ],
  ])("a runaway ends with %s, and the worker lives", async (name, settings, ts, py) => {
    const { workerPid } = await stack.status();
    expect(await script({ ts, py }, { settings })).toMatchObject({ state: "failed", error: { name } });
    expect((await script({ ts: "return 6 * 7", py: "6 * 7" })).value).toBe(42);
    expect((await stack.status()).workerPid).toBe(workerPid);
  });

  test("a misspelt argument is refused before anything runs", async () => {
    const { run, file } = session();
    const sources = {
      ts: 'await write_file({ path: "ran", content: "" });\nawait shell({ comand: "ls" });',
      py: 'await write_file(path="ran", content="")\nawait shell(comand="ls")',
    };
    const { code, json } = await run(sources, "--yes");
    expect([code, json.error.name, existsSync(file("ran"))]).toEqual([1, "TypeCheckError", false]);
    expect(json.error.message).toMatch(/line 2, column \d+.*comand[^]*command: str/);
  });

  test("a failed call names its function and its line", async () => {
    const { error } = await script({
      ts: 'console.log("before");\nawait read_file({ path: "none" });',
      py: 'print("before")\nawait read_file(path="none")',
    });
    expect(error?.message).toMatch(/^read_file.*ENOENT.*\(line 2\)$/);
  });

  test("a call that may have happened raises OutcomeUnknown, and is not repeated", async () => {
    let received = 0;
    const { origin } = await listen((request) => void (received++, request.socket.destroy()));
    const sources = {
      ts: 'try { await web_fetch({ url: input, method: "POST" }); } catch (e) { return e.name; }',
      py: 'try:\n    await web_fetch(url=input, method="POST")\nexcept OutcomeUnknown as e:\n    return e.name',
    };
    const options = { input: origin, settings: { policy: { allow: [`web_fetch(${new URL(origin).host})`] } } };
    const { value } = await script(sources, options);
    expect([value, received]).toEqual(["OutcomeUnknown", 1]);
  });

  test("stored values keep their types for the session's next script", async () => {
    const { sessionId } = await script({
      ts: 'await store("k", [new Set([1]), 2n ** 70n, Uint8Array.of(255)]);',
      py: 'await store("k", ({1}, 2**70, b"\\xff"))',
    });
    const loading = {
      ts: 'const [s, n, b] = await load("k"); return [await stored(), s.has(1), String(n + 1n), b[0]];',
      py: 's, n, b = await load("k")\n[await stored(), s == {1}, str(n + 1), b[0]]',
    };
    expect((await script(loading, { sessionId })).value).toEqual([["k"], true, String(2n ** 70n + 1n), 255]);
  });

  test("ordinary file code goes through policy", async () => {
    const workspace = tempFolder();
    const sources = {
      ts: 'import { writeFile } from "node:fs/promises";\nawait writeFile("a.txt", "hi");',
      py: 'with open("a.txt", "w") as f:\n    f.write("hi")',
    };
    const { sessionId, pending } = await script(sources, { workspace, yes: false });
    expect(pending).toMatchObject([{ tool: "write_file", arguments: { path: "a.txt" } }]);
    await stack.client.approve(sessionId);
    expect((await outcomeOf(sessionId)).state).toBe("completed");
    expect(linesOf(join(workspace, "a.txt"))).toEqual(["hi"]);
  });

  test("a script can ask the user", async () => {
    const { sessionId } = await script({
      ts: 'return await ask_user({ question: "Who?" });',
      py: 'await ask_user(question="Who?")',
    });
    await stack.client.answer(sessionId, "me");
    expect((await outcomeOf(sessionId)).value).toBe("me");
  });

  test("the model gets this language's tool, reads its errors, and runs subagents from it", async () => {
    const [broken, working] = {
      ts: [
        'console.log("so far");\nJSON.parse("{");',
        'return Promise.all(["a", "b"].map((prompt) => subagent({ prompt })));',
      ],
      py: [
        'print("so far")\n1 / 0',
        'import asyncio\nawait asyncio.gather(subagent(prompt="a"), subagent(prompt="b"))',
      ],
    }[extension];
    const { model } = await stack.model(({ prompt, lastResult }) => {
      if (!prompt.includes("Delegate")) return says(`did ${prompt.slice(0, 1)}`);
      if (lastResult?.includes("did a")) return says(lastResult);
      return calls(codeTool, { code: lastResult ? working! : broken! });
    });
    const { json } = await stack.cli(["start-session", "Delegate", "--language", language, "--yes", "--json"], {
      env: model.env,
    });
    expect(model.requests[0]!.tools.map(({ name }) => name)).toEqual([codeTool]);
    expect(model.requests[1]!.lastResult).toMatch(/line 2[^]*so far/);
    expect(JSON.parse(json.text)).toEqual(["did a", "did b"]);
  });

  test("an MCP server's image is a handle, which shows the model the image when attached", async () => {
    const code = {
      ts: "await attach_media({ media: (await mcp.everything.get_tiny_image({})).media });",
      py: 'await attach_media(media=(await mcp.everything.get_tiny_image())["media"])',
    }[extension];
    const { model, client } = await stack.model([calls(codeTool, { code }), says("Seen")]);
    const workspace = tempFolder({
      "mcp.json": JSON.stringify({ mcpServers: { everything: officialServer("everything") } }),
    });
    await client.run("Look", { workspace, mcpConfig: join(workspace, "mcp.json"), settings: { language }, yes: true });
    expect(model.requests[1]!.parts.filter(({ type }) => type === "image")).toMatchObject([{ mediaType: "image/png" }]);
  });
});
