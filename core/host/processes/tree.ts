import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { HAS_PROC, procFields, ps } from "./identity.ts";

type ProcessRow = { pid: number; parent: number; group: number; session?: number };

const GRACE_MS = 750;
const DYING_MS = 3000;

let shared: ProcessRow[] | undefined;

/** Every living process. Callers in one turn of the event loop share a reading, as a cancel may stop thousands. */
function processTable(): ProcessRow[] {
  if (!shared) setImmediate(() => (shared = undefined));
  return (shared ??= HAS_PROC ? tableFromProc() : tableFromPs());
}

function tableFromProc(): ProcessRow[] {
  return readdirSync("/proc").flatMap((name) => {
    const fields = /^\d+$/.test(name) ? procFields(name) : undefined;
    if (!fields) return [];
    return { pid: Number(name), parent: Number(fields[1]), group: Number(fields[2]), session: Number(fields[3]) };
  });
}

export function tableFromPs(): ProcessRow[] {
  const lines = ps("-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=");
  return Array.from(lines.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]/gm), ([, pid, parent, group]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
  }));
}

/** The processes of the command that `leader` began, with those that moved to a group of their own, as `timeout` does. */
export function processTree(leader: number): ProcessRow[] {
  const table = processTable();
  const tree = new Set(table.filter((row) => row.group === leader || row.session === leader));
  for (const { pid } of tree) for (const row of table) if (row.parent === pid) tree.add(row);
  return [...tree];
}

/** Whether a process was started with `NAME=value` in its environment. */
export function startedWith(pid: number, variable: string): boolean {
  try {
    const text = HAS_PROC
      ? readFileSync(`/proc/${pid}/environ`, "latin1")
      : ps("-Eww", "-o", "command=", "-p", `${pid}`);
    return text.includes(variable);
  } catch {
    return false;
  }
}

/** Whether the group was there to be signalled. Signal 0 only asks. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return group > 1 && process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** Asks a command's processes to end, then kills the rest. The caller has made sure that `leader` is still its pid. */
export async function endProcessTree(leader: number): Promise<void> {
  const groupsNow = (): number[] => processTree(leader).map((row) => row.group);
  let groups = [...new Set([leader, ...groupsNow()])].filter((group) => signalGroup(group, "SIGTERM"));
  const deadline = Date.now() + GRACE_MS;
  // A group's id is not given out again while it has members, so each group is dropped as soon as it is seen empty.
  for (let pause = 10; groups.length > 0 && Date.now() < deadline; pause *= 2) {
    await delay(Math.min(pause, 100));
    groups = groups.filter((group) => signalGroup(group, 0));
    // Zombies answer signals too, and some containers never reap them.
    if (groups.length > 0 && !processTable().some((row) => groups.includes(row.group))) break;
  }
  const left = [...new Set(groups.includes(leader) ? [...groups, ...groupsNow()] : groups)];
  const killed = left.filter((group) => signalGroup(group, "SIGKILL"));
  // A killed process is listed until the kernel has taken it down. One that waits on a dead disk may be so for ever.
  for (const end = Date.now() + DYING_MS; Date.now() < end; await delay(10)) {
    if (killed.length === 0 || !processTable().some((row) => killed.includes(row.group))) return;
  }
}
