import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf, UsageError } from "../../errors.ts";
import type { Settings } from "../../settings/index.ts";
import { oneLine } from "../../text.ts";
import type { Environment } from "../paths.ts";
import { findProgram } from "./programs.ts";

const SEATBELT = {
  program: "sandbox-exec",
  trial: ["-p", "(version 1) (allow default)"],
  remedy: "It comes with macOS, in /usr/bin, and cannot run inside another sandbox",
};

const BUBBLEWRAP = {
  program: "bwrap",
  trial: ["--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
  remedy: "Install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`) and allow it user namespaces",
};

const proven = new Set<string>();

/** Refuses settings that ask for the OS sandbox where it does not work. */
export async function requireOsSandbox(settings: Pick<Settings, "sandbox">, env: Environment): Promise<void> {
  if (settings.sandbox.enabled) await osSandboxProgram(env);
}

/** The path of this platform's sandbox program, once it has been seen to work. */
export async function osSandboxProgram(env: Environment): Promise<string> {
  const { program, trial, remedy } = process.platform === "darwin" ? SEATBELT : BUBBLEWRAP;
  const refuse = (reason: string): UsageError =>
    new UsageError(`The OS sandbox is unavailable: ${reason}. ${remedy}, or run without --sandbox.`);
  const path = findProgram(program, env);
  if (!path) throw refuse(`${program} is not on PATH`);
  if (proven.has(path)) return path;
  try {
    await promisify(execFile)(path, [...trial, "/bin/sh", "-c", ":"], { env: {}, timeout: 30_000 });
  } catch (error) {
    throw refuse(`${path} failed with "${oneLine((error as { stderr?: string }).stderr || messageOf(error), 300)}"`);
  }
  proven.add(path);
  return path;
}
