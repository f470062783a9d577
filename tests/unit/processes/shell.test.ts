import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { SEGMENT_BYTES } from "../../../activities/tools/processes/spool.ts";
import { identify } from "../../../core/host/processes/identity.ts";
import { processFolder } from "../../../core/host/processes/records.ts";
import { tempFolder, until } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { gate, processSession, source, stopAll } from "./support.ts";

afterEach(stopAll);

describe("results", () => {
  test("a failing command is a value", async () => {
    const { shell, tool } = await processSession();
    const result = await shell("echo out; echo err >&2; exit 3");
    expect(result).toEqual({
      stdout: "out\n",
      stderr: "err\n",
      exit_code: 3,
      status: "exited",
      process_id: expect.any(String),
      truncated: false,
    });
    expect(tool("shell").display!(result, {})).toBe("out\n[stderr]\nerr\n[exit code 3]");
  });

  test.each([
    ["kill -TERM $$", { exit_code: 143 }],
    ["no-such-program", { exit_code: 127 }],
    ["-x", { exit_code: 127 }],
    ["echo 'unclosed", { exit_code: 2 }],
    ["", { exit_code: 0, stdout: "" }],
    ["[[ a == a ]] && echo {1..3}", { stdout: "1 2 3\n" }],
    ["echo a > /dev/stderr; echo b | tee /dev/stderr", { stdout: "b\n", stderr: "a\nb\n" }],
    ["yes | head -1", { stdout: "y\n", stderr: "" }],
    ["printf 'é\\377\\0\\342'", { stdout: "é\ufffd\0\ufffd", truncated: false }],
    ["cat; read line; echo $?", { stdout: "1\n" }],
  ])("%j", async (command, expected) => {
    expect(await (await processSession()).shell(command)).toMatchObject(expected);
  });

  test("check throws with the output's tail", async () => {
    const { shell } = await processSession();
    const error = await shell("seq 5000; echo broken >&2; exit 2", { check: true }).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: "ToolError", code: 2 });
    expect(error.message).toMatch(
      /^The command exited with code 2\.\n\[the end of stdout\][\d\n]{2001}\n\[stderr\]\nbroken$/,
    );
    expect(error.message).toContain("\n5000\n");
    await expect(shell("sleep 40", { check: true, timeout: 0.02 })).rejects.toMatchObject({ name: "TimeoutError" });
    expect(await shell("true", { check: true })).toMatchObject({ exit_code: 0 });
  });

  test("check tells a command that was stopped from one that failed", async () => {
    const { shell, call, running } = await processSession();
    const thrown = shell("sleep 40", { check: true }).catch((error) => error);
    await call("process.stop", { process_id: (await running()).id });
    expect(await thrown).toMatchObject({ name: "Interrupted", code: "stopped" });
  });

  test.each([
    ["cat nosuch | sort", 1, ""],
    ["cat nosuch | sort > sorted && echo went on > ran", 1, ""],
    ["(exit 7) | yes | head -1", 7, ""],
    ["(cd . && cat nosuch | sort)", 1, ""],
    ["lines=$(cat nosuch | sort)", 1, ""],
    ["f() { cat nosuch | sort; }; f; echo went on > ran", 1, ""],
    ["trap 'echo cleaned $? > ran' EXIT; cat nosuch | sort", 1, "cleaned 1\n"],
    ["yes | head -1 && exit 5", 5, ""],
  ])("check throws for %j", async (command, code, ran) => {
    const { shell, read } = await processSession();
    await expect(shell(command, { check: true })).rejects.toMatchObject({ name: "ToolError", code });
    expect(read("ran")).toBe(ran);
  });

  test.each([
    ["yes | head -1", "y\n"],
    ["yes | head -1 && echo next", "y\nnext\n"],
    ["if yes | grep -q y; then echo found; fi", "found\n"],
    ["cat nosuch | sort || true; echo a | cat", "a\n"],
    ["{ cat nosuch || true; } | sort", ""],
    ['echo "$(false | cat; echo whole)"', "whole\n"],
    ["set -eu; : a b; echo $_ $LINENO | cat; true | false || echo $?", "b 1\n1\n"],
  ])("check leaves %j as it is", async (command, stdout) => {
    expect(await (await processSession()).shell(command, { check: true })).toMatchObject({ exit_code: 0, stdout });
  });

  test("a timeout is a value, and ends the command's children", async () => {
    const { shell, pid } = await processSession();
    const result = await shell("sleep 40 & echo $! > child; echo begun; wait", { timeout: 1 });
    expect(result).toMatchObject({ status: "timed_out", exit_code: null, stdout: "begun\n" });
    const child = await pid("child");
    await until(() => !identify(child));
  });

  test("bad input is refused with its cause", async () => {
    const { shell } = await processSession({ workspace: tempFolder({ file: "" }) });
    await expect(shell("pwd", { cwd: "absent" })).rejects.toThrow(/no folder .*absent/);
    await expect(shell("pwd", { cwd: "file" })).rejects.toThrow(/no folder .*file/);
    await expect(shell("echo \0")).rejects.toThrow("NUL");
    await expect(shell(`: ${"x".repeat(128_000)}`)).rejects.toThrow("over the limit of 128000 bytes");
    await expect(shell("true", { timeout: 25 * 86_400 })).rejects.toThrow("over the limit of 24 days");
    expect(await shell(`: ${"x".repeat(127_000)}`)).toMatchObject({ exit_code: 0 });
  });

  test("parallel commands overlap, and each gets its own output", async () => {
    const { shell, open } = await processSession();
    const waiting = shell(gate());
    const numbers = Array.from({ length: 100 }, (_, index) => String(index));
    const results = await Promise.all(numbers.map((number) => shell(`printf ${number}`)));
    expect(results.map(({ stdout }) => stdout)).toEqual(numbers);
    open();
    expect(await waiting).toMatchObject({ exit_code: 0 });
  });
});

describe("surroundings", () => {
  test("cwd is from the workspace, and policy sees where it leads", async () => {
    const { shell, session, tool } = await processSession();
    const outside = tempFolder();
    mkdirSync(join(session.workspace, "a b"));
    symlinkSync(outside, join(session.workspace, "link"));
    expect((await shell("pwd", { cwd: "a b" })).stdout).toBe(`${session.workspace}/a b\n`);
    expect(await tool("shell").inspect!({ command: "ls", cwd: "link" }, session)).toEqual({
      subjects: [
        { kind: "command", command: "ls", sandboxed: false },
        { kind: "path", path: outside, access: "read" },
      ],
    });
  });

  test("a command gets the turn's environment without keys, and none of it is written down", async () => {
    const withheld =
      "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OPENAI_API_KEY OLLAMA_API_KEY TEMPORAL_API_KEY PERDURE_TOKEN PERDURE_STORE PERDURE_SECRET_DB";
    const keys = Object.fromEntries(withheld.split(" ").map((name) => [name, "withheld-value"]));
    const env = { PATH: process.env.PATH, ...keys, MINE: "passed-value", PAGER: "less", EDITOR: "vi" };
    const { shell, session } = await processSession({ env });
    await shell("env > seen");
    const seen = readFileSync(join(session.workspace, "seen"), "utf8");
    expect(seen.split("\n")).toEqual(expect.arrayContaining(["MINE=passed-value", "PAGER=cat", "EDITOR=false"]));
    expect(seen).not.toContain("withheld-value");
    const files = readdirSync(session.home, { recursive: true, encoding: "utf8" }).map((name) =>
      join(session.home, name),
    );
    const written = files.filter((path) => path.endsWith(".json")).map((path) => readFileSync(path, "utf8"));
    expect(written).toHaveLength(2);
    expect(written.join()).not.toContain("-value");
  });

  test("exported functions and names that are no identifiers reach a command", async () => {
    const env = { PATH: process.env.PATH, "app.mode": "test", "BASH_FUNC_greet%%": "() { echo hello; }" };
    const { shell } = await processSession({ env });
    expect((await shell("printenv app.mode; greet; shopt -qo posix || echo plain")).stdout).toBe(
      "test\nhello\nplain\n",
    );
  });

  test("git does not wait for an editor", async () => {
    const { shell } = await processSession();
    const result = await shell("git init -q . && git -c user.name=a -c user.email=a@b commit --allow-empty");
    expect(result).toMatchObject({ status: "exited", exit_code: 1, stderr: expect.stringContaining("message") });
  });

  test("a rebase goes on after a conflict, and a bare commit takes no message from a hook", async () => {
    const { shell } = await processSession();
    const { stdout } = await shell(`
      git init -q -b main . && git config user.name a && git config user.email a@b
      save() { echo $1 > f; git add f; git commit -qm $1; }
      save base; git checkout -qb side; save ours; git checkout -q main; save theirs; git checkout -q side
      { git rebase main; echo both > f; git add f; git rebase --continue; } >&2
      printf '#!/bin/sh\necho TICKET-1 > "$1"' > .git/hooks/prepare-commit-msg; chmod +x .git/hooks/*-msg
      echo more > f; git add f; git commit >&2
      git log --format=%s side`);
    expect(stdout).toBe("ours\ntheirs\nbase\n");
  });

  test("a running command shows its last lines as a terminal would, and is not said to run once it is stopped", async () => {
    const { shell, session, tool, running } = await processSession();
    const shown: string[] = [];
    const [args, abort] = [
      { command: `trap '' TERM; seq 9; printf '\\033[1m1%%\\r99%%' >&2; sleep 60` },
      new AbortController(),
    ];
    const attempt = { callId: "call", signal: abort.signal, showOutput: async (text) => void shown.push(text) };
    const result = shell(args.command, {}, attempt).catch(() => "aborted");
    await until(() => shown.at(-1) === "5\n6\n7\n8\n9\n99%");
    abort.abort();
    expect(await result).toBe("aborted");
    // As on a busy machine, the supervisor has yet to record the end.
    const { supervisor } = await running();
    process.kill(supervisor.pid, "SIGSTOP");
    try {
      await tool("shell").interrupt!(args, callContext(session, { callId: "call" }));
      expect(await source.remarks!(session)).toEqual([]);
    } finally {
      process.kill(supervisor.pid, "SIGCONT");
    }
  });
});

describe("output", () => {
  test.each(["sleep 40", "while :; do echo tick; sleep 0.01; done"])("`%s & echo ok` does not wait", async (child) => {
    const { shell, pid } = await processSession();
    const result = await shell(`${child} & echo $! > child; echo ok`);
    expect(result).toMatchObject({ status: "exited", exit_code: 0, stdout: expect.stringContaining("ok\n") });
    expect(identify(await pid("child"))).toBeDefined();
  });

  test("4 MB comes back whole", async () => {
    const result = await (await processSession()).shell("yes é€ | head -c 4194000");
    expect(result.truncated).toBe(false);
    expect(result.stdout === "é€\n".repeat(699_000)).toBe(true);
  });

  test("700 MB gives the true head and tail, in bounded memory and disk", async () => {
    const { shell, running, open } = await processSession();
    const pending = shell(`${gate()}; echo first; yes €€€ | head -c 700000000; echo last`);
    const { supervisor, ref } = await running();
    const megabytes = () => Number(execFileSync("ps", ["-o", "rss=", "-p", `${supervisor.pid}`])) / 1024;
    const before = megabytes();
    open();
    const { stdout, truncated } = await pending;
    expect(truncated).toBe(true);
    const [head, left, tail] = stdout.split(/\n… (\d+) bytes left out …\n/);
    expect([head.slice(0, 10), tail.slice(-9)]).toEqual(["first\n€€€\n", "€€€\nlast\n"]);
    expect(Buffer.byteLength(head + tail) + Number(left)).toBe(700_000_011);
    expect(stdout.includes("\ufffd")).toBe(false);
    expect(megabytes() - before).toBeLessThan(100);
    const folder = processFolder(ref);
    const onDisk = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
    expect(onDisk).toBeLessThan(3 * SEGMENT_BYTES + 4096);
  });
});
