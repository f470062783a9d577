import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf, UsageError } from "../../errors.ts";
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

/** How bubblewrap fails when AppArmor lets it make a user namespace, but gives it no rights there. */
const APPARMOR_SIGNS = /setting up uid map: Permission denied|RTM_NEWADDR: Operation not permitted/;
const APPARMOR_REMEDY =
  "AppArmor blocks it, as on Ubuntu 24.04 and later. Give bwrap an AppArmor profile that allows userns (docs/sandboxes.md has one)";

const proven = new Set<string>();

/** The path of this platform's sandbox program. Throws unless a trial run works. */
export async function osSandboxProgram(env: Environment): Promise<string> {
  const found = await tryOsSandbox(env);
  if ("path" in found) return found.path;
  throw new UsageError(`The OS sandbox is unavailable: ${found.reason}. ${found.remedy}, or run without --sandbox.`);
}

export async function tryOsSandbox(env: Environment): Promise<{ path: string } | { reason: string; remedy: string }> {
  const { program, trial, remedy } = process.platform === "darwin" ? SEATBELT : BUBBLEWRAP;
  const path = findProgram(program, env);
  if (!path) return { reason: `${program} is not on PATH`, remedy };
  if (proven.has(path)) return { path };
  try {
    await promisify(execFile)(path, [...trial, "/bin/sh", "-c", ":"], { env: {}, timeout: 30_000 });
  } catch (error) {
    const said = oneLine((error as { stderr?: string }).stderr || messageOf(error), 300);
    return { reason: `${path} failed with "${said}"`, remedy: APPARMOR_SIGNS.test(said) ? APPARMOR_REMEDY : remedy };
  }
  proven.add(path);
  return { path };
}
