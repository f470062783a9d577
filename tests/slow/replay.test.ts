import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import type { ReplayOptions } from "../../client/index.ts";
import { collectReplay } from "../../client/cli/replay-report.ts";
import { runs, says } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();

const replayed = async (id: string, options?: ReplayOptions) =>
  (await collectReplay((await stack.client.replay(id, options)).entries)).scripts;
const edited = async (id: string, source: string, language: "typescript" | "python" = "typescript") =>
  (await replayed(id, { edit: { language, source } }))[0];

const SOURCES = {
  typescript: {
    body: `const [at, dice] = [Date.now(), Math.random()];
      const text = await read_file({ path: input.path });
      console.log("read", text);
      await sleep(1); await store("k", 1);
      await shell({ command: "touch effect" });\n`,
    end: "return [at, dice, text.length];",
    otherEnd:
      "let later = 0; for (let i = 0; i < 99; i++) later = Date.now(); return [at, dice, text + '!', later - at];",
  },
  python: {
    body: `import random, time
at = time.time()
dice = random.random()
text = await read_file(path=input["path"])
print("read", text)
await sleep(1)
await store("k", 1)
await shell(command="touch effect")\n`,
    end: "[at, dice, len(text)]",
    otherEnd: "later = [time.time() for i in range(99)][-1]\n[at, dice, text + '!', later - at]",
  },
};

describe.each(["typescript", "python"] as const)("in %s", (language) => {
  const { body, end, otherEnd } = SOURCES[language];

  test("a script repeats itself with no tool running, and an edit gets its results, clock and seed", async () => {
    const workspace = tempFolder({ a: "hello" });
    const { sessionId, value } = await stack.script(body + end, { workspace, language, input: { path: "a" } });
    rmSync(workspace, { recursive: true });

    const [exact] = await replayed(sessionId);
    expect(exact).toMatchObject({ verdict: "same", ok: true, end: { value }, logs: ["read hello"] });
    expect(exact.calls.map((call) => call.name)).toEqual(["read_file", "sleep", "store", "shell"]);
    expect(exact.calls[0].outcome).toEqual({ ok: true, value: "hello" });

    const [at, dice] = value as number[];
    const recomputed = await edited(sessionId, body + otherEnd, language);
    expect(recomputed).toMatchObject({ verdict: "changed", ok: true, end: { value: [at, dice, "hello!", 0] } });

    const other = await edited(sessionId, body.replace("sleep(1)", "sleep(2)") + end, language);
    expect(other).toMatchObject({ verdict: "diverged", ok: false, calls: [{ name: "read_file" }] });
    expect(other.difference).toMatchObject({ recorded: { id: 1, args: { ms: 1 } }, made: { args: { ms: 2 } } });

    const misspelt = await edited(sessionId, body.replace("read_file", "read_fiel") + end, language);
    expect(misspelt).toMatchObject({ verdict: "refused", ok: false, end: { error: { name: "TypeCheckError" } } });
    expect(existsSync(workspace)).toBe(false);
  });
});

test("an edit may make the same calls sooner or later, but no more and no fewer", async () => {
  const workspace = tempFolder({ a: "1", b: "2" });
  const [a, b] = ['read_file({ path: "a" })', 'read_file({ path: "b" })'];
  const [together, inTurn] = [`return await Promise.all([${a}, ${b}])`, `return [await ${a}, await ${b}]`];
  const { sessionId: first } = await stack.script(together, { workspace });
  const { sessionId: second } = await stack.script(inTurn, { workspace });
  expect((await edited(first, inTurn)).verdict).toBe("same");
  expect((await edited(second, together)).verdict).toBe("same");
  expect((await edited(second, `return await ${a}`)).difference).toMatchObject({ recorded: { id: 1 }, made: null });
  expect((await edited(second, `${inTurn}.concat(await ${a})`)).difference).toMatchObject({
    recorded: null,
    made: { id: 2 },
  });
  expect(await edited(second, `await ${a}; JSON.parse(await ${b} + "{")`)).toMatchObject({
    verdict: "changed",
    ok: false,
  });
});

test("a model's scripts replay in order: refused, failed, deadlocked and a subagent's", async () => {
  const { client } = await stack.model([
    runs("missing()"),
    runs('await read_file({ path: "absent" })'),
    runs("await new Promise(() => {})"),
    runs('return await subagent({ prompt: "Help" })'),
    runs("return 7"),
    says("Seven"),
    says("Done"),
  ]);
  const { sessionId } = await client.run("Go", { workspace: tempFolder(), yes: true });
  expect(await replayed(sessionId)).toMatchObject([
    { verdict: "refused", ok: true },
    { verdict: "same", ok: true, end: { ok: false }, calls: [{ outcome: { error: { code: "ENOENT" } } }] },
    { verdict: "same", end: { error: { name: "Deadlock" } } },
    { verdict: "same", end: { value: "Seven" } },
    { verdict: "same", end: { value: 7 }, sessionId: expect.stringContaining(".sub-") },
  ]);
  const edit = {
    language: "typescript",
    source: 'return await read_file({ path: "absent" }).catch(() => "none")',
  } as const;
  expect(await replayed(sessionId, { number: 2, edit })).toMatchObject([{ ok: true, end: { value: "none" } }]);
  expect(await replayed(sessionId, { edit })).toMatchObject([{ number: 4, verdict: "diverged" }]);
  await expect(replayed(sessionId, { number: 1, edit })).rejects.toThrow("Script 1 failed its check");
  await expect(replayed(sessionId, { number: 6 })).rejects.toThrow("has 5 scripts");
});

test("a script that waits, or was cancelled, replays as far as it came", async () => {
  const source = 'await glob({ pattern: "*" }); await shell({ command: "touch x" })';
  const { sessionId, state } = await stack.script(source, { yes: false });
  const sofar = [{ verdict: "unfinished", ok: true, calls: [{ outcome: { value: [] } }, { name: "shell" }] }];
  expect([state, await replayed(sessionId)]).toMatchObject(["waiting", sofar]);
  await stack.client.cancel(sessionId);
  expect(await replayed(sessionId)).toMatchObject(sofar);
});

test("the command replays an exported file with no home, and exits 1 at a call that differs", async () => {
  const source = 'return (await shell({ command: "echo hi" })).stdout';
  const { sessionId } = await stack.script(source);
  const [folder, home] = [tempFolder(), tempFolder()];
  const exported = (await stack.cli(["export", sessionId])).stdout;
  writeFileSync(join(folder, "my session.jsonl"), `\ufeff${exported.replaceAll("\n", "\r\n")}`);
  const offline = (...flags: string[]) =>
    stack.cli(["replay", "my session.jsonl", ...flags], { cwd: folder, env: { PERDURE_HOME: home } });

  const exact = await offline();
  expect(exact).toMatchObject({ code: 0, stdout: expect.stringMatching(/1\. shell\(.*echo hi.*→ .*"stdout":"hi\\n"/) });
  expect(exact.stdout).toContain("Every call and the end match");
  const differing = await offline("--script", stack.scriptFile(source.replace("hi", "ho")));
  expect(differing).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Call 1 differs.\n.*echo hi.*\n.*echo ho/),
  });
  expect(readdirSync(home)).toEqual([]);

  const trimmed = await stack.cli(["replay", sessionId, "--json", "--script", stack.scriptFile(`${source}.trim()`)]);
  expect(trimmed).toMatchObject({ code: 0, json: { ok: true, scripts: [{ end: { value: "hi" } }] } });
  expect(await stack.cli(["replay", "absent.jsonl"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("absent.jsonl"),
  });
});
