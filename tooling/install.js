import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { readIfThere, ROOT } from "./files.js";
import { withLock } from "./lock.js";
import { runStep } from "./step.js";

const MODULES = join(ROOT, "node_modules");
/** npm writes this record last, so an interrupted install has none. */
const NPM_RECORD = join(MODULES, ".package-lock.json");
const STAMP = join(MODULES, ".perdure-checked");

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** Changes whenever what is wanted, what is installed or the Node that must load it does. */
function describeInstall() {
  const files = [join(ROOT, "package.json"), join(ROOT, "package-lock.json"), NPM_RECORD];
  const times = files.map((path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs);
  return [process.platform, process.arch, process.versions.modules, ...times].join(" ");
}

function hasAllPackages() {
  const installed = readJson(NPM_RECORD).packages;
  const { dependencies, devDependencies } = readJson(join(ROOT, "package.json"));
  const locked = Object.entries(readJson(join(ROOT, "package-lock.json")).packages);
  const isMet = ([path, { version, optional, devOptional }]) =>
    installed[path] ? installed[path].version === version : path === "" || optional || devOptional;
  return (
    locked.every(isMet) &&
    Object.keys({ ...dependencies, ...devDependencies }).every((name) => existsSync(join(MODULES, name)))
  );
}

/** False after an install by another major version of Node, or one with `--ignore-scripts`. */
function nativeModulesLoad() {
  const probe = 'new (require("better-sqlite3"))(":memory:")';
  return spawnSync(process.execPath, ["--input-type=commonjs", "-e", probe], { cwd: ROOT }).status === 0;
}

/** Most builds of Node bring their headers. Without this, node-gyp fetches them from nodejs.org, which a firewall may bar. */
function ownHeaders() {
  const prefix = resolve(process.execPath, "../..");
  const version = readIfThere(join(prefix, "include/node/node_version.h"));
  return version?.includes(`#define NODE_MODULE_VERSION ${process.versions.modules}\n`) ? prefix : undefined;
}

async function install() {
  console.error("Installing packages. Compiling the native ones can take several minutes, once…");
  // Unlike `npm ci`, this keeps what is already compiled. `npm start --silent` must not hide its errors.
  const args = ["install", "--no-save", "--include=dev", "--include=optional", "--loglevel=error"];
  // isolated-vm asks for debug symbols, which slow its build.
  const { JOBS = "max", CXXFLAGS = "-g0", npm_config_nodedir = ownHeaders() } = process.env;
  await runStep("Installing packages", "npm", args, { JOBS, CXXFLAGS, npm_config_nodedir });
}

export async function installIfStale() {
  // A link leads to packages that other checkouts share, and they are not this one's to change.
  if (lstatSync(MODULES, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  const isFresh = () => readIfThere(STAMP) === describeInstall();
  if (isFresh()) return;
  await withLock("install", async () => {
    if (isFresh()) return;
    const isUsable = existsSync(NPM_RECORD) && (!existsSync(join(MODULES, "better-sqlite3")) || nativeModulesLoad());
    if (!isUsable) rmSync(MODULES, { recursive: true, force: true });
    if (!isUsable || !hasAllPackages()) await install();
    writeFileSync(STAMP, describeInstall());
  });
}
