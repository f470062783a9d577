// The small scripts and programs that the providers share.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Duplex } from "node:stream";
import type { SandboxSettings } from "../../settings/processes.ts";
import type { Environment } from "../paths.ts";

export const DEFAULT_MEMORY_MB = 8192;

export function quote(...words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
}

/** The limits for each process. A `ulimit` fails if a lower limit is set. */
export function limitProcess({ cpu_seconds, file_size_mb }: SandboxSettings, ...more: string[]): string {
  const limits = [`-t ${cpu_seconds}`, `-f ${file_size_mb * 2048}`, "-c 0", ...more];
  return limits.map((limit) => `ulimit ${limit} 2>/dev/null; `).join("");
}

/**
 * A script that ends once nobody has made the file `$1` for `idle_minutes`, and the command `isBusy` fails. It also ends
 * when that file's folder is gone.
 */
export function untilIdle({ idle_minutes }: SandboxSettings, isBusy: string): string {
  const seconds = Math.ceil(idle_minutes * 60);
  const step = Math.min(seconds, 5);
  return `trap exit TERM
busy() { ${isBusy}; }
idle=0
while [ -d "\${1%/*}" ] && { [ $idle -lt ${seconds} ] || busy || [ -e "$1" ]; }; do
  sleep ${step} & wait $!
  idle=$((idle + ${step}))
  if [ -e "$1" ]; then rm -f "$1"; idle=0; fi
done`;
}

/** Starts a program that outlives this one, and gives the number that it prints once it is ready. NaN if it ends first. */
export async function startDetached([program = "", ...args]: string[], env: Environment): Promise<number> {
  const child = spawn(program, args, { cwd: "/", env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
  const [said] = await Promise.race([once(child.stdout, "data"), once(child, "exit").then(() => [])]);
  child.stdout.destroy();
  child.unref();
  return Number(said);
}

const THROUGH_BASH =
  "{ exec 3<>/dev/tcp/127.0.0.1/$0 || exec 3<>/dev/tcp/::1/$0; } || exit; { cat >&3; kill $$; } <&0 >/dev/null 2>&1 & exec cat <&3";

/** Debian's images have bash and no `nc`, and Alpine's have only `nc`. */
const BRIDGE = `command -v bash >/dev/null && exec bash -c ${quote(THROUGH_BASH)} "$0"; exec nc 127.0.0.1 "$0"`;

/** A connection to `port` where `enter` runs a program. It travels over that program's streams, so it needs no network. */
export function connectThrough([program = "", ...enter]: string[], port: number, env: Environment): Duplex {
  const args = [...enter, "/bin/sh", "-c", BRIDGE, String(port)];
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "ignore"] });
  const connection = Duplex.from({ readable: child.stdout, writable: child.stdin });
  child.on("error", (error) => connection.destroy(error));
  // Once the server has closed its side, the program is gone.
  return connection.on("end", () => connection.destroy());
}
