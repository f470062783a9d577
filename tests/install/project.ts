// A user's project that has this checkout as its `perdure`, for tests that need no real install.
import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";

export function userProject(files: Record<string, string>) {
  const folder = tempFolder({ "package.json": '{ "type": "module" }', ...files });
  mkdirSync(join(folder, "node_modules/@types"), { recursive: true });
  symlinkSync(PACKAGE_ROOT, join(folder, "node_modules/perdure"));
  for (const name of ["zod", "@types/node"])
    symlinkSync(join(PACKAGE_ROOT, "node_modules", name), join(folder, "node_modules", name));
  return folder;
}

/** `code` is null if the program had to be killed, since it did not exit by itself. */
export function runNode(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }) {
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const limits = { timeout: 100_000, killSignal: "SIGKILL", maxBuffer: 1 << 26 } as const;
    const child = execFile(process.execPath, args, { ...limits, ...options }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

/** The compiler's errors, and the files that it read. Declarations of libraries are checked too. */
export async function typeCheck(folder: string, files: string[], ...flags: string[]) {
  const tsc = join(PACKAGE_ROOT, "node_modules/typescript/lib/tsc.js");
  const options = "--noEmit --strict --module node16 --target es2023 --types node --listFiles".split(" ");
  const { stdout } = await runNode([tsc, ...options, ...flags, ...files], { cwd: folder });
  const lines = stdout.split("\n");
  const read = lines.filter((line) => line.startsWith("/"));
  if (read.length === 0) throw new Error(`The compiler did not run: ${stdout}`);
  return { errors: lines.filter((line) => /error TS\d+/.test(line)), read };
}
