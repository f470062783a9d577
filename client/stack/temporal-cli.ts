import { execFile } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf, UnavailableError } from "../../core/errors.ts";
import { fetchVia } from "../../core/host/network/fetch.ts";
import type { Environment } from "../../core/host/paths.ts";
import { findProgram } from "../../core/host/processes/programs.ts";
import { oneLine } from "../../core/text.ts";

const run = promisify(execFile);
const INSTALL_TIMEOUT_MS = 600_000;

export const INSTALL_ADVICE: string =
  'Install it with "brew install temporal", or as https://docs.temporal.io/cli describes, and put it on PATH. ' +
  "Or set TEMPORAL_ADDRESS to a running server.";

function cachedCopy(env: Environment): string {
  return resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "perdure", "temporal");
}

export function findTemporalCli(env: Environment): string | undefined {
  return findProgram("temporal", env) ?? findProgram("temporal", { PATH: dirname(cachedCopy(env)) });
}

interface Source {
  name: string;
  /** Puts the program somewhere in `scratch`, and returns its path. */
  fetch(scratch: string): Promise<string>;
}

function condaSources(env: Environment): Source[] {
  return ["micromamba", "mamba", "conda"].flatMap((name) => {
    const program = findProgram(name, env);
    if (!program) return [];
    const fetch = async (scratch: string): Promise<string> => {
      const prefix = join(scratch, "conda");
      const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", "temporalio-cli"];
      await run(program, args, { env, timeout: INSTALL_TIMEOUT_MS });
      return join(prefix, "bin", "temporal");
    };
    return [{ name: `conda-forge, through ${name}`, fetch }];
  });
}

async function get(url: string, env: Environment): Promise<Response> {
  const response = await fetchVia(env, url, { signal: AbortSignal.timeout(INSTALL_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

/** The download that Temporal's SDKs use, which picks the version that suits the SDK. */
async function download(origin: string, scratch: string, env: Environment): Promise<string> {
  const { z } = await import("zod");
  const query = new URLSearchParams({
    platform: process.platform,
    arch: process.arch === "x64" ? "amd64" : process.arch,
    format: "tar.gz",
    "sdk-name": "sdk-typescript",
    "sdk-version": createRequire(import.meta.url)("@temporalio/client/package.json").version,
  });
  const { archiveUrl, fileToExtract } = z
    .object({ archiveUrl: z.string(), fileToExtract: z.string().regex(/^\w[\w.-]*$/) })
    .parse(await (await get(`${origin}/cli/default?${query}`, env)).json());
  await writeFile(join(scratch, "cli.tar.gz"), new Uint8Array(await (await get(archiveUrl, env)).arrayBuffer()));
  await run("tar", ["-xzf", "cli.tar.gz", fileToExtract], { cwd: scratch });
  return join(scratch, fileToExtract);
}

/** Only a whole program that runs reaches the cache, so installs may race or be interrupted. */
async function install(source: Source, target: string): Promise<void> {
  mkdirSync(dirname(target), { recursive: true });
  const scratch = mkdtempSync(`${target}-`);
  try {
    const staged = join(scratch, "staged");
    copyFileSync(await source.fetch(scratch), staged);
    chmodSync(staged, 0o755);
    await run(staged, ["--version"]);
    renameSync(staged, target);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The path of Temporal's CLI, which is installed into the user's cache if there is none. */
export async function ensureTemporalCli(env: Environment, origin = "https://temporal.download"): Promise<string> {
  const found = findTemporalCli(env);
  if (found) return found;
  const failures: string[] = [];
  const official: Source = { name: origin, fetch: (scratch) => download(origin, scratch, env) };
  for (const source of [...condaSources(env), official]) {
    process.stderr.write(`Installing Temporal's CLI from ${source.name}. This happens once.\n`);
    try {
      await install(source, cachedCopy(env));
      return cachedCopy(env);
    } catch (error) {
      failures.push(`  ${source.name}: ${oneLine(messageOf(error), 400)}`);
    }
  }
  throw new UnavailableError(
    ["Temporal's CLI is missing, and could not be installed.", ...failures, INSTALL_ADVICE].join("\n"),
  );
}
