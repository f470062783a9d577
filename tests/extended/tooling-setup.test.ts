import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { skipped, tempFolder, until } from "../support/basics.ts";

const CLI = `
  if (process.argv[2] === "wait") {
    let interrupts = 0;
    const timer = setInterval(() => {}, 1000);
    process.on("SIGINT", () => console.log("interrupt", ++interrupts));
    process.on("SIGTERM", () => { clearInterval(timer); process.exitCode = 130; });
    console.log("waiting", process.pid);
  } else {
    console.log(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), env: process.env }));
    process.exitCode = Number(process.argv[2]) || 0;
  }
  export {};`;

/**
 * The real tooling and scripts around a tiny source tree. Its one dependency is a local stand-in for the native module,
 * which counts its installs. The compiler is found in the folder above.
 */
function makeProject() {
  const { scripts } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const manifest = { name: "tiny", type: "module", scripts, dependencies: { "better-sqlite3": "file:native" } };
  const above = tempFolder({
    "a project/package.json": JSON.stringify(manifest),
    "a project/package-lock.json": JSON.stringify({ lockfileVersion: 3, packages: {} }),
    "a project/.npmrc": "offline=true\naudit=false\nfund=false\ninstall-links=true\nupdate-notifier=false",
    "a project/client/cli/main.ts": CLI,
    "a project/core/rule.ts": "export const rule = 'first rule';",
    "a project/core/other.ts": "export {};",
    "a project/native/index.js": "module.exports = class {};",
    "a project/native/package.json": JSON.stringify({
      name: "better-sqlite3",
      version: "1.0.0",
      scripts: { install: "echo install with $npm_config_nodedir >> ../../installs" },
    }),
  });
  const root = join(above, "a project");
  symlinkSync(join(PACKAGE_ROOT, "node_modules"), join(above, "node_modules"));
  cpSync(join(PACKAGE_ROOT, "tsconfig.json"), join(root, "tsconfig.json"));
  const filter = (path) => !path.includes("/bundlers/") || path.endsWith("/workflows.js");
  cpSync(join(PACKAGE_ROOT, "tooling"), join(root, "tooling"), { recursive: true, filter });

  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_|^INIT_CWD$/.test(name)));
  env.npm_config_userconfig = join(above, "no-npmrc");
  const launch = (args, cwd = root) => {
    const child = spawn("npm", ["--prefix", root, "--silent", ...args], { cwd, env, detached: true });
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) child[stream].on("data", (chunk) => (output[stream] += chunk));
    return { child, output, done: once(child, "close").then(([code]) => ({ code, ...output })) };
  };
  const path = (file) => join(root, file);
  const read = (file) => readFileSync(path(file), "utf8");
  return {
    env,
    path,
    read,
    launch,
    start: (...args) => launch(["start", "--", ...args]).done,
    installs: () => (existsSync(path("installs")) ? read("installs").trim().split("\n").length : 0),
  };
}

describe("a fresh checkout", () => {
  const project = makeProject();

  test("two commands at once install once, and each prints only its own output", async () => {
    const runs = await Promise.all([project.start("a"), project.start("b")]);
    expect(runs.map(({ stdout }) => JSON.parse(stdout).args)).toEqual([["a"], ["b"]]);
    expect(project.installs()).toBe(1);
    expect(statSync(project.path("dist/client/cli/main.js")).mode & 0o111).toBe(0o111);
  });

  const prefix = join(process.execPath, "../..");
  const title = "it compiles against Node's own headers";
  if (existsSync(join(prefix, "include/node/node.h")))
    test(title, () => expect(project.read("installs")).toBe(`install with ${prefix}\n`));
  else skipped(title, "this Node came without headers");

  test("the next command sets up nothing, and runs as if it had been typed directly", async () => {
    const typedIn = tempFolder();
    const { code, stdout, stderr } = await project.launch(["start", "--", "3", "it's $HOME"], typedIn).done;
    const { args, cwd, env } = JSON.parse(stdout);
    expect({ code, stderr, args, cwd }).toEqual({ code: 3, stderr: "", args: ["3", "it's $HOME"], cwd: typedIn });
    expect(env.PATH).toBe(project.env.PATH);
    expect(Object.keys(env).filter((name) => /^npm_(package|config_(local_prefix|loglevel))/.test(name))).toEqual([]);
  });

  test("one Ctrl-C is one interrupt, and a signal to npm reaches the command", async () => {
    const { child, output, done } = project.launch(["start", "--", "wait"]);
    await until(() => output.stdout.includes("waiting"));
    process.kill(-child.pid!, "SIGINT");
    await until(() => output.stdout.includes("interrupt 1"));
    child.kill("SIGTERM");
    expect(await done).toMatchObject({ code: 130, stdout: expect.not.stringContaining("interrupt 2") });
  });

  test("a changed source is built, a deleted one leaves dist, and the build's id follows", async () => {
    const before = project.read("dist/build-id");
    const untouched = statSync(project.path("dist/client/cli/main.js")).mtimeMs;
    rmSync(project.path("core/other.ts"));
    appendFileSync(project.path("core/rule.ts"), "export const more = 1;");
    await project.start();
    expect(readdirSync(project.path("dist/core"))).toEqual(["rule.d.ts", "rule.js"]);
    expect(project.read("dist/core/rule.js")).toContain("more");
    expect(project.read("dist/build-id")).not.toBe(before);
    expect(statSync(project.path("dist/client/cli/main.js")).mtimeMs).toBe(untouched);
  });

  test("a deleted output is built again, to the same id", async () => {
    const before = project.read("dist/build-id");
    rmSync(project.path("dist/core/rule.js"));
    await project.start();
    expect(existsSync(project.path("dist/core/rule.js"))).toBe(true);
    expect(project.read("dist/build-id")).toBe(before);
  });

  test("a native module that does not load is installed again", async () => {
    writeFileSync(project.path("node_modules/better-sqlite3/index.js"), "throw new Error('for another Node');");
    rmSync(project.path("node_modules/.perdure-checked"));
    expect((await project.start()).code).toBe(0);
    expect(project.installs()).toBe(2);
  });

  test("a syntax error stops the command, with no stack trace", async () => {
    writeFileSync(project.path("core/broken.ts"), "export const = ;");
    const { code, stdout, stderr } = await project.start();
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/core\/broken\.ts[^]*The build failed\.[^\n]*\n$/);
  });
});

test("a plain npm install counts as installed and built", async () => {
  const project = makeProject();
  await project.launch(["install"]).done;
  expect(await project.start()).toMatchObject({ code: 0, stderr: "" });
  expect(project.installs()).toBe(1);
});

describe("a checkout whose node_modules is a link", () => {
  const project = makeProject();
  const shared = tempFolder();

  test("never installs, and a lock left by a dead process does not hold it up", async () => {
    symlinkSync(shared, project.path("node_modules"));
    const dead = spawn(process.execPath, ["-e", "0"]);
    await once(dead, "exit");
    mkdirSync(project.path("dist/.setup/build-lock"), { recursive: true });
    writeFileSync(project.path(`dist/.setup/build-lock/${dead.pid}`), "");
    expect(await project.start()).toMatchObject({ code: 0, stderr: "Building…\n" });
    expect(readdirSync(shared)).toEqual([]);
  });

  test("the workflows are bundled again only when something that they import has changed", async () => {
    mkdirSync(project.path("workflows"));
    writeFileSync(project.path("workflows/index.ts"), 'export { rule } from "../core/rule.ts";');
    await project.start();
    expect(project.read("dist/workflow-bundle.js")).toContain("first rule");

    // A bundler that ran would fail to load this.
    mkdirSync(join(shared, "@temporalio/worker"), { recursive: true });
    appendFileSync(project.path("core/other.ts"), "export const unrelated = 1;");
    expect(await project.start()).toMatchObject({ code: 0, stderr: "Building…\n" });

    rmSync(join(shared, "@temporalio"), { recursive: true });
    writeFileSync(project.path("core/rule.ts"), "export const rule = 'second rule';");
    await project.start();
    expect(project.read("dist/workflow-bundle.js")).toContain("second rule");
  });
});
