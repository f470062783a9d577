import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import { builtFile, type Environment, homeOf, PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { findProgram, outsideWorkspace } from "../../../core/host/processes/programs.ts";
import { checkSandbox } from "../../../core/host/sandboxes/index.ts";
import { namesTemporalServer } from "../../../core/host/temporal.ts";
import { isHosted, providerOf, type SandboxSettings } from "../../../core/settings/processes.ts";
import { oneLine } from "../../../core/text.ts";
import { stackStatus } from "../index.ts";
import { findTemporalCli, INSTALL_ADVICE } from "../temporal-cli.ts";
import { checkEncryption, checkStore, checkTemporalDatabase } from "./databases.ts";
import { error, type Finding, ok, warning } from "./finding.ts";
import { checkNamedServer } from "./temporal.ts";

export type Check = { name: string } & Finding;

/** The settings that a new session in the current folder would get. */
type ConfiguredSandbox = () => Promise<SandboxSettings>;

const REINSTALL = "Install Perdure again with this Node. In a checkout, delete node_modules and run npm start.";
const REINSTALL_NATIVE = `Install python3, make and a C++ compiler. ${REINSTALL}`;
const LOW_DISK_BYTES = 500e6;

function tryProgram(program: string, args: string[]): Promise<{ works: boolean; said: string }> {
  return new Promise((resolve) => {
    execFile(program, args, { cwd: PACKAGE_ROOT, timeout: 30_000 }, (failure, stdout, stderr) => {
      const complaint = /^\w*Error\b.*/m.exec(stderr)?.[0] ?? (stderr || failure?.signal || failure?.code);
      resolve({ works: !failure, said: oneLine(failure ? String(complaint) : stdout, 300) });
    });
  });
}

/** In a process of its own, since a native module that was built for another Node can crash its host. */
async function loads(expression: string, otherwise: typeof error, fix: string): Promise<Finding> {
  const source = `import { createRequire } from "node:module";
    const require = createRequire(process.cwd() + "/");
    console.log(${expression}); process.exit(0);`;
  const { works, said } = await tryProgram(process.execPath, [
    "--no-node-snapshot",
    "--input-type=module",
    "-e",
    source,
  ]);
  return works ? ok(said) : otherwise(`It does not load: ${said}`, fix);
}

const LOAD_ISOLATED_VM = `Object.keys(require("./package.json").optionalDependencies).reverse().find((name) => {
  try { return new (require(name).Isolate)(); } catch { return false; }
}) ?? (() => { throw new Error("no build of isolated-vm fits this Node"); })()`;

function checkNode(): Finding {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const isNewEnough = major > 20 || (major === 20 && minor >= 3);
  return isNewEnough ? ok(process.version) : error(`${process.version} is too old.`, "Install Node 20.3 or later.");
}

function checkBuild(): Finding {
  const missing = ["build-id", "worker/main.js", "workflow-bundle.js"].map(builtFile).find((path) => !existsSync(path));
  return missing ? error(`${missing} is missing.`, REINSTALL) : ok(PACKAGE_ROOT);
}

function checkHome(env: Environment): Finding {
  const home = homeOf(env);
  const fix = "Set PERDURE_HOME to a folder of your own.";
  let nearest = home;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const stats = statSync(nearest);
  if (!stats.isDirectory()) return error(`${nearest} is not a folder.`, fix);
  try {
    accessSync(nearest, constants.W_OK);
  } catch (failure) {
    return error(messageOf(failure), fix);
  }
  const { bavail, bsize } = statfsSync(nearest);
  if (bavail * bsize < LOW_DISK_BYTES) return warning(`The disk of ${home} is nearly full.`, 'Run "perdure gc".');
  if (nearest !== home) return ok(`${home} (made when first needed)`);
  return stats.mode & 0o077 ? warning(`Other users can read ${home}.`, "Change its mode to 700.") : ok(home);
}

async function checkTemporal(env: Environment): Promise<Finding> {
  if (namesTemporalServer(env)) return checkNamedServer(env);
  const cli = findTemporalCli(env);
  if (!cli) return warning("Its CLI is missing. The first command that needs it tries to install it.", INSTALL_ADVICE);
  const { works, said } = await tryProgram(cli, ["--version"]);
  return works ? ok(`${cli}: ${said}`) : error(`${cli} does not run: ${said}`, `Delete it. ${INSTALL_ADVICE}`);
}

async function checkStack(env: Environment): Promise<Finding> {
  const { state, problem, outdated, logs } = await stackStatus(env);
  const fix = `Read the logs in ${logs}, then run "perdure up".`;
  if (problem) return state === "failing" ? error(problem, fix) : warning(`At its last start: ${problem}`, fix);
  if (outdated) return warning("Its worker is of another build.", 'Run "perdure up" to replace it.');
  return ok(state === "stopped" ? "stopped (starts when needed)" : state);
}

function checkModel(env: Environment): Finding {
  const set = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OLLAMA_HOST"].filter(
    (name) => env[name],
  );
  if (set.length > 0) return ok(`${set.join(", ")} set (not tried)`);
  return warning("No key is set, so the offline planner answers.", "Set ANTHROPIC_API_KEY or OPENAI_API_KEY.");
}

function checkGit(env: Environment): Finding {
  const git = findProgram("git", env);
  return git ? ok(git) : warning("It is not on PATH. Rewind needs it to take back file changes.", "Install git.");
}

export async function checkShellSandbox(env: Environment, configured?: ConfiguredSandbox): Promise<Finding> {
  const sandbox = await configured?.().catch(messageOf);
  if (typeof sandbox === "string") return warning(`Its settings cannot be read: ${sandbox}`, "Correct them.");
  if (sandbox?.enabled) {
    return checkSandbox(sandbox, outsideWorkspace(env, process.cwd())).then(
      () => ok(`${providerOf(sandbox)}${isHosted(sandbox) ? " (key not tried)" : ""}`),
      (failure) => error(messageOf(failure), "Until then, no session starts with these settings of sandbox."),
    );
  }
  const found = await tryOsSandbox(env);
  return "path" in found ? ok(found.path) : warning(`--sandbox is unavailable: ${found.reason}.`, `${found.remedy}.`);
}

const CHECKS: Record<string, (env: Environment, sandbox?: ConfiguredSandbox) => Finding | Promise<Finding>> = {
  Node: checkNode,
  Build: checkBuild,
  "Script sandbox": () => loads(LOAD_ISOLATED_VM, error, REINSTALL_NATIVE),
  SQLite: () =>
    loads(
      'new (require("better-sqlite3"))().prepare("SELECT sqlite_version()").pluck().get()',
      error,
      REINSTALL_NATIVE,
    ),
  "Temporal SDK": () => loads('require("@temporalio/worker") && "loads"', error, REINSTALL),
  "Python scripts": () => loads('(await import("@pydantic/monty")) && "Monty loads"', warning, REINSTALL),
  Images: () => loads('(await import("sharp")) && "sharp loads"', warning, `Use Node 20.10 or later. ${REINSTALL}`),
  Home: checkHome,
  Store: checkStore,
  Encryption: checkEncryption,
  Temporal: checkTemporal,
  "Temporal's data": checkTemporalDatabase,
  Stack: checkStack,
  Model: checkModel,
  git: checkGit,
  "Shell sandbox": checkShellSandbox,
};

/** Looks at everything that Perdure needs. It installs, starts and changes nothing. */
export function diagnose(env: Environment, sandbox?: ConfiguredSandbox): Promise<Check[]> {
  return Promise.all(
    Object.entries(CHECKS).map(async ([name, check]) => {
      try {
        return { name, ...(await check(env, sandbox)) };
      } catch (failure) {
        return { name, ...error(messageOf(failure), REINSTALL) };
      }
    }),
  );
}
