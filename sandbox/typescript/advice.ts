// What to write in place of the things that scripts do not have. The type check and the prelude both quote it.

/** Node's modules that scripts have, without `node:`. */
export const NODE_MODULES = ["fs/promises", "path", "fs", "crypto", "url", "timers/promises"] as const;

const SHELL = 'Write `const { stdout, exit_code } = await shell({ command: "…" })`.';
const FETCH = "Write `await fetch(url)`.";
const REPLAYED = "It would not replay the same way after a restart. Do without it.";
const WORKSPACE = 'Paths are relative to the workspace: write `await read_file({ path: "a.txt" })`.';

export const FS_ADVICE: Readonly<Record<string, string>> = {
  readFileSync: "Write `await read_file({ path })`.",
  writeFileSync: "Write `await write_file({ path, content })`.",
  appendFileSync: "Write `await write_file({ path, content, append: true })`.",
  readdirSync: "Write `await list_directory({ path })` or `await glob({ pattern })`.",
  existsSync: "Write `(await settle(stat({ path }))).ok`.",
  statSync: "Write `await stat({ path })`.",
  lstatSync: "Write `await stat({ path })`.",
  mkdirSync: "Write `await mkdir({ path })`.",
  renameSync: "Write `await move({ from, to })`.",
  copyFileSync: 'Write `await fs.copyFile(from, to)`, after `import fs from "node:fs/promises"`.',
  chmodSync: "Write `await chmod({ path, mode })`.",
  unlinkSync: "Write `await remove({ path })`.",
  rmSync: "Write `await remove({ path, recursive: true })`.",
  createReadStream: "Write `await read_file({ path })`.",
  createWriteStream: "Write `await write_file({ path, content, append: true })`.",
};

export const PROCESS_ADVICE: Readonly<Record<string, string>> = {
  env: 'Write `await shell({ command: "printenv NAME" })`.',
  exit: 'Write `return value` to end the script, or `throw new Error("why")` to fail it.',
  exitCode: 'Write `throw new Error("why")` to fail the script.',
  argv: "A script's arguments are in the global `input`.",
  stdin: "A script's arguments are in the global `input`.",
  stdout: "Write `console.log(text)`.",
  stderr: "Write `console.error(text)`.",
  platform: 'Write `await shell({ command: "uname" })`.',
};

/** Globals that V8 has and the prelude removes. */
export const REMOVED_GLOBALS = ["WeakRef", "FinalizationRegistry", "SharedArrayBuffer", "Atomics", "Temporal"] as const;

const NAME_ADVICE = new Map<string, string>([
  ...Object.entries(FS_ADVICE),
  ...REMOVED_GLOBALS.map((name): [string, string] => [name, REPLAYED]),
  ...["exec", "execSync", "spawn", "spawnSync", "child_process", "os", "$"].map((name): [string, string] => [
    name,
    SHELL,
  ]),
  ...["http", "https", "axios", "node-fetch", "XMLHttpRequest"].map((name): [string, string] => [name, FETCH]),
  ...["__dirname", "__filename", "Deno", "Bun"].map((name): [string, string] => [name, WORKSPACE]),
  ["fs", 'Write `await read_file({ path })`, or start with `import fs from "node:fs/promises"`.'],
  ["path", 'If you mean the module, start with `import path from "node:path"`.'],
  ["readFile", "Write `await read_file({ path })`."],
  ["writeFile", "Write `await write_file({ path, content })`."],
  ["createHash", 'Start with `import { createHash } from "node:crypto"`.'],
  ["print", "Write `console.log(value)`."],
  ["setImmediate", "Write `await sleep(0)`."],
  ["WebAssembly", `Run it in a program of its own. ${SHELL}`],
]);

export function adviceFor(name: string): string | undefined {
  return NAME_ADVICE.get(name.replace(/^node:/, ""));
}

export function isNodeModule(specifier: string): boolean {
  return NODE_MODULES.some((name) => specifier === name || specifier === `node:${name}`);
}

export function importRefusal(specifier: string, imports: readonly string[]): string {
  const allowed = ["node:fs/promises", "node:path", "node:crypto", ...imports].join(", ");
  const advice = adviceFor(specifier) ?? "Functions are globals, and need no import.";
  return `Scripts cannot import "${specifier}". ${advice} Allowed imports: ${allowed}.`;
}
