import { execFileSync } from "node:child_process";
import { constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

type Pipe = { readEnd: number; writeEnd: number };

const BATCH = 64;
const spare: Pipe[] = [];

/**
 * A real pipe, on Linux. Node's own "pipes" are sockets, which Linux cannot open again by name, so `echo > /dev/stderr`
 * and `tee /dev/stdout` would fail. Without one, the caller makes do with a socket.
 */
export function takePipe(): Pipe | undefined {
  try {
    if (spare.length === 0 && process.platform === "linux") makePipes();
  } catch {
    // There is no mkfifo, or no room for its files.
  }
  return spare.pop();
}

function makePipes(): void {
  const folder = mkdtempSync(join(tmpdir(), "perdure-pipes-"));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => join(folder, String(index)));
    execFileSync("mkfifo", paths, { stdio: "ignore", env: { PATH: "/usr/bin:/bin" } });
    for (const path of paths) {
      const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ readEnd, writeEnd: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
