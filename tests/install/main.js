// `npm run test:install -- [tarball] [git] [--borrow-native]`: installs the package as a user would, in an empty
// folder, with the Node and npm on PATH, and uses it. It needs the registry, and minutes where modules must compile.
// --borrow-native skips install scripts, and copies the checkout's compiled modules, which must be for the same Node.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { listFiles, ROOT } from "../../tooling/files.js";

const { values, positionals } = parseArgs({
  options: { "borrow-native": { type: "boolean" } },
  allowPositionals: true,
});
const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const NATIVE_MODULES = ["better-sqlite3", "isolated-vm-5"];
const FOREIGN =
  /^(ANTHROPIC_|OPENAI_|OLLAMA_|TEMPORAL_|PERDURE_|INIT_CWD$|npm_(config_(local_)?prefix|package|lifecycle))/;

const SOURCES = {
  tarball(folder, run) {
    run("npm", ["pack", ROOT, "--pack-destination", folder]);
    return join(
      folder,
      listFiles(folder).find((name) => name.endsWith(".tgz")),
    );
  },
  git: () => `git+${pathToFileURL(ROOT).href.replace(/\/$/, "")}`,
};

const PROGRAM = `
import { defineTool, UsageError, type SessionEvent } from "perdure";
import { runs, says, serveScriptedModel } from "perdure/testing";
import { startWorker } from "perdure/worker";
import { z } from "zod";

const double = defineTool({
  name: "double",
  description: "Twice n.",
  input: z.object({ n: z.number().default(21) }),
  effects: [],
  // @ts-expect-error The arguments are typed.
  run: ({ n, misspelt }) => n * 2,
});

async function main() {
  const model = await serveScriptedModel([runs("return double({})"), says("Done.")]);
  const worker = await startWorker({ name: "install", tools: [double], env: { ...process.env, ...model.env } });
  const events: SessionEvent[] = [];
  for await (const event of await worker.client.start("Go")) events.push(event);
  const isOurs = (await worker.client.show("none").catch((error: unknown) => error)) instanceof UsageError;
  console.log(JSON.stringify([model.requests[1].lastResult?.includes("42"), events.at(-1)?.type, isOurs]));
  await Promise.all([worker.close(), model.close()]);
}
void main();
`;

const FILES = {
  "package.json": '{ "private": true }',
  "job.ts":
    'await shell({ command: "echo hi > a.txt" });\nreturn [await read_file({ path: "a.txt" }), await hello({})];',
  "job.py": 'await sql(query="SELECT 1 AS n")',
  "hello.ts": `import { defineTool } from "perdure";
    export const register = (api) => api.addTool(defineTool({ name: "hello", description: "x", effects: [], run: () => "hello" }));`,
  "config.json": '{ "extensions": ["hello.ts"] }',
  "program.mts": PROGRAM,
  "program.cts": PROGRAM,
};

function checkContents(installed) {
  const files = listFiles(installed);
  for (const wanted of [/^dist\/workflow-bundle\.js$/, /^dist\/client\/web\/.*\.(html|css)$/, /^LICENSE$/]) {
    assert(
      files.some((file) => wanted.test(file)),
      `The package lacks ${wanted}.`,
    );
  }
  const unwanted = files.filter(
    (file) => /(^|\/)tests?\/|\.test\.|(?<!\.d)\.ts$/.test(file) && !file.startsWith("examples/"),
  );
  assert.deepEqual(unwanted, [], "The package holds tests or sources.");
}

function checkUse(project, run) {
  const client = (...args) => JSON.parse(run("node_modules/.bin/client", [...args, "--json"]));
  try {
    assert.deepEqual(client("run-script", "job.ts", "--yes", "--config", "config.json").value, ["hi\n", "hello"]);
    assert.deepEqual(client("run-script", "job.py", "--yes").value, [{ n: 1 }]);
    assert.equal(client("start-session", "What is 6 * 7?").state, "completed");
    // With node16, the compiler refuses what Node 20.3 would: a CommonJS file that requires an ES module.
    const flags = "--strict --module node16 --target es2022 --types node".split(" ");
    run("node", ["node_modules/typescript/lib/tsc.js", ...flags, "program.mts", "program.cts"]);
    for (const program of ["program.mjs", "program.cjs"])
      assert.deepEqual(JSON.parse(run("node", [program])), [true, "session", true]);
  } finally {
    run("node_modules/.bin/perdure", ["down"]);
  }
}

function check(source, folder) {
  const project = join(folder, "a project");
  mkdirSync(project);
  const inherited = Object.entries(process.env).filter(([name]) => !FOREIGN.test(name));
  const env = { ...Object.fromEntries(inherited), PERDURE_HOME: join(folder, "home") };
  const run = (command, args) => {
    try {
      return execFileSync(command, args, { cwd: project, env, encoding: "utf8", stdio: "pipe", timeout: 1_800_000 });
    } catch (error) {
      throw new Error(`${error.message}\n${error.stdout}`);
    }
  };
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(project, name), text);

  const flags = ["--no-audit", "--no-fund", ...(values["borrow-native"] ? ["--ignore-scripts"] : [])];
  run("npm", ["install", ...flags, SOURCES[source](folder, run), `@types/node@${devDependencies["@types/node"]}`]);
  for (const name of values["borrow-native"] ? NATIVE_MODULES : []) {
    const [from, to] = [ROOT, project].map((root) => join(root, "node_modules", name));
    if (existsSync(from) && existsSync(to)) cpSync(from, to, { recursive: true });
  }
  checkUse(project, run);
  checkContents(join(project, "node_modules/perdure"));
}

// An install from git is built by its scripts.
const possible = values["borrow-native"] ? ["tarball"] : Object.keys(SOURCES);
for (const source of positionals.length > 0 ? positionals : possible) {
  assert(possible.includes(source), `"${source}" is no source for this run. Name ${possible.join(" or ")}.`);
  const folder = mkdtempSync(join(tmpdir(), "perdure-install-"));
  try {
    check(source, folder);
    rmSync(folder, { recursive: true, force: true });
    console.log(`Passed: ${source} on Node ${process.version}`);
  } catch (error) {
    console.error(`Failed: ${source} on Node ${process.version}, kept in ${folder}\n${error.message}`);
    process.exitCode = 1;
  }
}
