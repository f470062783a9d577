import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../../dist/core/host/paths.js";

/** Installs what a folder's package.json lists, unless that very list is installed. `finish` completes an install. */
export function installApart(folder, { env = process.env, finish } = {}) {
  const modules = join(folder, "node_modules");
  const stamp = join(modules, ".installed");
  const wanted = readFileSync(join(folder, "package.json"), "utf8");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(modules, { recursive: true, force: true });
  // No install script runs: the one that comes with Restate's server reports the install to its makers.
  execFileSync("npm", ["install", "--ignore-scripts", "--no-package-lock", "--loglevel=error"], {
    cwd: folder,
    env,
    stdio: ["ignore", 2, 2],
  });
  finish?.(modules);
  writeFileSync(stamp, wanted);
}

export function installPeers() {
  installApart(join(PACKAGE_ROOT, "tests/bench/peers"), { finish: shareIsolates });
}

/** @utcp/code-mode gets the build of isolated-vm that Perdure uses on this Node, so that the two differ only in design. */
function shareIsolates(modules) {
  const ours = [7, 6, 5].map((major) => join(PACKAGE_ROOT, `node_modules/isolated-vm-${major}`)).find(existsSync);
  const theirs = join(modules, "isolated-vm");
  rmSync(theirs, { recursive: true, force: true });
  symlinkSync(ours, theirs);
}
