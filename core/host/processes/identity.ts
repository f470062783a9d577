import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { codeOf } from "../../errors.ts";

/** The system reuses pids, so a process is known by its pid together with its start time. */
export type ProcessIdentity = { pid: number; started: string };

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

/** Linux images often lack `ps`, and macOS lacks /proc, so each lookup is written for both. */
export const HAS_PROC: boolean = existsSync(BOOT_ID);

/** Undefined if there is no such process, or only its zombie. */
export function identify(pid: number): ProcessIdentity | undefined {
  if (!Number.isSafeInteger(pid) || pid <= 0) return undefined;
  const started = HAS_PROC ? startFromProc(pid) : startFromPs(pid);
  return started === undefined ? undefined : { pid, started };
}

export function isAlive(identity: ProcessIdentity): boolean {
  const now = identify(identity.pid);
  return now !== undefined && now.started === identity.started;
}

/** The fields of a living process's /proc/PID/stat that follow its name: state, parent, group and so on. */
export function procFields(pid: number | string): string[] | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" || fields[0] === "X" ? undefined : fields;
  } catch (error) {
    // Any other fault, such as too many open files, says nothing about the process.
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(String(codeOf(error)))) return undefined;
    throw error;
  }
}

let bootId: string | undefined;

function startFromProc(pid: number): string | undefined {
  const ticksSinceBoot = procFields(pid)?.[19];
  bootId ??= readFileSync(BOOT_ID, "latin1").trim();
  return ticksSinceBoot && `${bootId}/${ticksSinceBoot}`;
}

export function startFromPs(pid: number): string | undefined {
  const [, state, started] = /^(\S+)\s+(.+)$/.exec(ps("-o", "stat=", "-o", "lstart=", "-p", String(pid)).trim()) ?? [];
  return state?.startsWith("Z") ? undefined : started;
}

/** The output of `ps`, in a form that does not depend on the caller's language or time zone. */
export function ps(...args: string[]): string {
  const env = { PATH: "/bin:/usr/bin", LC_ALL: "C", TZ: "UTC" };
  const { stdout, error } = spawnSync("ps", args, { env, encoding: "utf8" });
  if (error) throw error;
  return stdout;
}
