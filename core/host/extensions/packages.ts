import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { codeOf, messageOf, UnavailableError, UsageError } from "../../errors.ts";
import { clip } from "../../text.ts";
import { listFolder } from "../files/look.ts";
import { makePrivateFolder } from "../paths.ts";

// Each install is an npm project of its own, in a new folder. So a failed one changes nothing, and a running worker
// finds an upgrade under new paths, which Node has not cached.

interface InstalledPackage {
  name: string;
  version: string | undefined;
  path: string;
  /** The npm project that holds it and its dependencies. */
  project: string;
}

const manifestSchema = z.object({
  name: z.string().optional(),
  version: z.string().optional(),
  main: z.string().optional(),
  exports: z.unknown().optional(),
  dependencies: z.record(z.string(), z.string()).default({}),
});

export function readManifest(folder: string): z.output<typeof manifestSchema> {
  const file = join(folder, "package.json");
  try {
    return manifestSchema.parse(existsSync(file) ? JSON.parse(readFileSync(file, "utf8").trim()) : {});
  } catch (error) {
    throw new UsageError(`Cannot read ${file}: ${messageOf(error)}`);
  }
}

function packagesFolder(home: string): string {
  return join(home, "extensions", ".packages");
}

function packageIn(project: string): InstalledPackage {
  try {
    const [name = ""] = Object.keys(readManifest(project).dependencies);
    const path = join(project, "node_modules", name);
    return { name: name || basename(project), version: readManifest(path).version, path, project };
  } catch {
    // Loading it will say what is wrong, and it can be removed under this name.
    return { name: basename(project), version: undefined, path: project, project };
  }
}

/** Oldest first. While an upgrade is under way, a name is there twice. */
function installs(home: string): InstalledPackage[] {
  const folder = packagesFolder(home);
  const projects = listFolder(folder).filter((name) => !name.startsWith("."));
  return projects.sort().map((name) => packageIn(join(folder, name)));
}

export function installedPackages(home: string): InstalledPackage[] {
  const newest = new Map(installs(home).map((found) => [found.name, found]));
  return [...newest.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** `spec` is whatever `npm install` takes. The package replaces one of its name only once `check` has passed. */
export async function installPackage(
  home: string,
  spec: string,
  check: (staged: InstalledPackage) => Promise<unknown>,
): Promise<InstalledPackage> {
  const staging = mkdtempSync(join(makePrivateFolder(packagesFolder(home)), ".new-"));
  try {
    writeFileSync(join(staging, "package.json"), '{ "private": true }\n');
    await npmInstall(staging, spec);
    const staged = packageIn(staging);
    await check(staged);
    const older = installs(home).filter(({ name }) => name === staged.name);
    const project = join(packagesFolder(home), `${Date.now()}-${process.pid}`);
    renameSync(staging, project);
    older.forEach(removeInstall);
    return packageIn(project);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** Whether there was such a package. */
export function removePackage(home: string, name: string): boolean {
  const found = installs(home).filter((install) => install.name === name);
  found.forEach(removeInstall);
  return found.length > 0;
}

function removeInstall({ project }: InstalledPackage): void {
  rmSync(project, { recursive: true, force: true });
}

async function npmInstall(project: string, spec: string): Promise<void> {
  const isPath = /^\.{0,2}\/|^\.{1,2}$/.test(spec) || (/\/|\.(tgz|tar(\.gz)?)$/.test(spec) && existsSync(spec));
  if (isPath && !existsSync(spec)) throw new UsageError(`There is no file or folder ${resolve(spec)}. Check the path.`);
  // A folder is copied, not linked. Peers are left out, since the worker supplies perdure and zod.
  const flags = ["--install-links", "--legacy-peer-deps", "--save", "--no-global", "--no-audit", "--no-fund"];
  const args = ["install", "--prefix", project, ...flags, "--loglevel=error", "--", isPath ? resolve(spec) : spec];
  try {
    await promisify(execFile)("npm", args, { cwd: project, maxBuffer: 1 << 26 });
  } catch (error) {
    if (codeOf(error) === "ENOENT") throw new UnavailableError("npm is not on PATH. Install it, and try again.");
    const said = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
    throw new UnavailableError(`npm could not install ${spec}, so nothing was changed:\n${clip(said, 2000)}`);
  }
}
