// Makes dist/ from the source. Types are checked by `npm run typecheck`, not here.
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { hashFiles, listFiles, NOTES, readIfThere, ROOT, writeIfChanged } from "./files.js";
import { withLock } from "./lock.js";
import { runStep } from "./step.js";

const DIST = join(ROOT, "dist");
const STAMP = join(ROOT, NOTES, "built");
const MANIFESTS = ["package.json", "package-lock.json", "tsconfig.json"];

export const BIN = join(DIST, "client/cli/main.js");

function describeFiles(files, folders) {
  const nested = folders.flatMap((folder) => listFiles(join(ROOT, folder)).map((file) => join(folder, file)));
  return [...files, ...nested]
    .map((file) => {
      const stats = statSync(join(ROOT, file), { throwIfNoEntry: false });
      return `${file} ${stats?.size} ${stats?.mtimeMs}\n`;
    })
    .join("");
}

function describeInputs() {
  const { include } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8"));
  return describeFiles(MANIFESTS, [...include, "tooling"]);
}

function describeOutputs() {
  return describeFiles([], ["dist"]);
}

async function compileSource() {
  const staging = mkdtempSync(join(tmpdir(), "perdure-build-"));
  try {
    // Not bin/tsc: an early Node 20 cannot load an ES module that has no extension.
    const tsc = join(dirname(createRequire(import.meta.url).resolve("typescript/package.json")), "lib/tsc.js");
    await runStep("The build", process.execPath, [tsc, "--noCheck", "--outDir", staging]);
    const compiled = new Set(listFiles(staging));
    for (const file of compiled) writeIfChanged(join(DIST, file), readFileSync(join(staging, file), "utf8"));
    // A declaration file marks what the compiler made, as against a bundler.
    for (const file of listFiles(DIST).filter((name) => name.endsWith(".d.ts") && !compiled.has(name))) {
      rmSync(join(DIST, file.replace(/\.d\.ts$/, ".js")), { force: true });
      rmSync(join(DIST, file));
    }
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

async function buildLocked() {
  // Read first, so that an edit made during the build leaves it stale.
  const inputs = describeInputs();
  await compileSource();
  if (existsSync(BIN)) chmodSync(BIN, 0o755);
  // Each bundler makes one part of dist/ that the compiler cannot.
  for (const file of listFiles(join(ROOT, "tooling/bundlers"))) {
    if (file.endsWith(".js")) await (await import(`./bundlers/${file}`)).default(ROOT);
  }
  const built = listFiles(DIST).flatMap((file) => (file === "build-id" ? [] : [join("dist", file)]));
  writeIfChanged(join(DIST, "build-id"), `${hashFiles(ROOT, [...MANIFESTS, ...built])}\n`);
  writeIfChanged(STAMP, inputs + describeOutputs());
}

export function build() {
  return withLock("build", buildLocked);
}

export async function buildIfStale() {
  const isFresh = () => readIfThere(STAMP) === describeInputs() + describeOutputs();
  if (isFresh()) return;
  await withLock("build", async () => {
    if (isFresh()) return;
    console.error("Building…");
    await buildLocked();
  });
}
