import { Buffer } from "buffer/index.js";
import path from "path-browserify";
import { callFor, located } from "./functions.ts";
import { namedError } from "./host.ts";
import { requireHonoured, script } from "./options.ts";
import type { AbortSignal } from "./timers.ts";

interface Options {
  encoding?: string | null;
  flag?: string;
  mode?: number | string;
  signal?: AbortSignal;
  withFileTypes?: boolean;
  recursive?: boolean;
  force?: boolean;
}
type Given = Options | string | null | undefined;
type Entry = { name: string; type: string };
type Status = { type: string; size: number; modified: string; mode: number };

const isUtf8 = (encoding: string): boolean => /^utf-?8$/i.test(encoding);
const modeOf = (mode?: number | string): number | undefined =>
  typeof mode === "string" ? parseInt(mode, 8) : (mode ?? undefined);

const constants = { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1, COPYFILE_FICLONE: 2 };
const WRITE_FLAGS = ["w", "w+", "wx", "wx+", "a", "a+", "ax", "ax+", "as", "as+"];

/** Node's "utf8" is also how scripts ask for text, so a file that was read with it and is written back keeps its encoding. */
const readAsText = new Set<string>();

function optionsOf(name: string, given: Given, honoured: Parameters<typeof requireHonoured>[2]): Options {
  const options = typeof given === "string" ? { encoding: given } : (given ?? {});
  requireHonoured(`fs.${name}`, options, honoured);
  if (!script.isFormat1) options.signal?.throwIfAborted();
  return options;
}

/** `isFile` and the like are methods, as in Node, so that they stay out of logs and stored values. */
class Kind {
  readonly #type: string;

  constructor(type: string) {
    this.#type = type;
  }

  isFile(): boolean {
    return this.#type === "file";
  }

  isDirectory(): boolean {
    return this.#type === "directory";
  }

  isSymbolicLink(): boolean {
    return this.#type === "symlink";
  }
}

async function readFile(path: string, options?: Given): Promise<string | Uint8Array> {
  const { encoding } = optionsOf("readFile", options, { encoding: true, flag: ["r", "r+", "rs"], signal: true });
  if (encoding && isUtf8(encoding)) {
    readAsText.add(path);
    return callFor<string>("read_file", { path });
  }
  const bytes = Buffer.from(await callFor<string>("read_file", { path, encoding: "base64" }), "base64");
  return encoding ? bytes.toString(encoding) : bytes;
}

async function write(
  name: "writeFile" | "appendFile",
  path: string,
  data: string | Uint8Array,
  given?: Given,
): Promise<void> {
  const options = optionsOf(name, given, { encoding: true, flag: WRITE_FLAGS, mode: true, flush: true, signal: true });
  const { encoding } = options;
  const flag = name === "writeFile" ? (options.flag ?? "w") : script.isFormat1 ? "a" : (options.flag ?? "a");
  if (typeof data !== "string" && !(data instanceof Uint8Array)) {
    throw new TypeError("writeFile takes text or bytes. Write `JSON.stringify(value)` for other data.");
  }
  const content =
    typeof data === "string" && isUtf8(encoding ?? "utf8")
      ? { content: data }
      : { content: Buffer.from(data as string, encoding ?? undefined).toString("base64"), encoding: "base64" };
  const opening = flag.includes("x")
    ? { overwrite: false }
    : flag.includes("a")
      ? { append: true }
      : { overwrite: true };
  const converts = encoding && !opening.append && !readAsText.has(path);
  const chosen = script.isFormat1 ? {} : { mode: modeOf(options.mode), encoding: converts ? "utf-8" : undefined };
  await callFor("write_file", { path, ...chosen, ...content, ...opening });
}

async function copyFile(from: string, to: string, flags = 0): Promise<void> {
  requireHonoured("fs.copyFile", { mode: flags }, { mode: [0, 1, 2, 3] });
  if (script.isFormat1) return write("writeFile", to, await readFile(from));
  const { mode } = await callFor<Status>("stat", { path: from });
  await write("writeFile", to, await readFile(from), { mode, flag: flags & constants.COPYFILE_EXCL ? "wx" : "w" });
}

async function readdir(folder: string, options?: Given): Promise<(string | Kind)[]> {
  const honoured = { encoding: ["utf8", "utf-8"], withFileTypes: true as const, recursive: true as const };
  const { withFileTypes, recursive } = optionsOf("readdir", options, honoured);
  const found: (string | Kind)[] = [];
  const folders = [""];
  for (const inner of folders) {
    const parentPath = inner ? path.join(folder, inner) : folder;
    for (const { name, type } of await callFor<Entry[]>("list_directory", { path: parentPath })) {
      const relative = path.join(inner, name);
      found.push(withFileTypes ? Object.assign(new Kind(type), { name, parentPath, path: parentPath }) : relative);
      if (recursive && type === "directory") folders.push(relative);
    }
  }
  return found;
}

async function stat(path: string, options?: Given): Promise<Kind & { mode: number }> {
  optionsOf("stat", options, { bigint: [false] });
  const { type, size, modified, mode } = await callFor<Status>("stat", { path });
  const mtime = new Date(modified);
  return Object.assign(new Kind(type), { size, mode, mtime, mtimeMs: mtime.getTime() });
}

/** Judges by the permissions of the file's owner. */
async function access(path: string, wanted = 0): Promise<void> {
  const { mode } = await stat(path);
  if (script.isFormat1 || ((mode >> 6) & wanted) === wanted) return;
  throw namedError("Error", `access: permission denied for ${path}.`, "EACCES");
}

async function rm(path: string, given?: Given): Promise<void> {
  const options = optionsOf("rm", given, { recursive: true, force: true, maxRetries: true, retryDelay: true });
  try {
    await callFor("remove", { path, recursive: options.recursive });
  } catch (error) {
    if (!options.force || (error as { code?: string }).code !== "ENOENT") throw error;
  }
}

async function rmdir(path: string, options?: Given): Promise<void> {
  if (!(await stat(path)).isDirectory()) throw namedError("Error", `rmdir: ${path} is not a folder.`, "ENOTDIR");
  await rm(path, options);
}

/** Without `recursive`, Node refuses a folder that exists, and scripts use that as a lock or a test. */
async function mkdir(folder: string, given?: Given | number): Promise<void> {
  const options = typeof given === "object" ? given : { mode: given };
  const { recursive, mode } = optionsOf("mkdir", options, { recursive: true, mode: true });
  if (!recursive && (await stat(folder).catch(() => undefined))) {
    throw namedError("Error", `mkdir: ${folder} already exists.`, "EEXIST");
  }
  // This throws if the parent is missing.
  if (!recursive && !script.isFormat1) await stat(path.dirname(folder));
  await callFor("mkdir", { path: folder, mode: script.isFormat1 ? undefined : modeOf(mode) });
}

const functions: Record<string, (...args: never[]) => Promise<unknown>> = {
  readFile,
  writeFile: (path: string, data: string, options?: Given) => write("writeFile", path, data, options),
  readdir,
  stat,
  mkdir,
  rm,
  rmdir: (path: string, options?: Given) => (script.isFormat1 ? rm : rmdir)(path, options),
  unlink: (path: string) => rm(path),
  access,
  appendFile: (path: string, data: string, options?: Given) => write("appendFile", path, data, options),
  copyFile,
  chmod: async (path: string, mode: number | string) => void (await callFor("chmod", { path, mode: modeOf(mode) })),
  rename: async (from: string, to: string) => void (await callFor("move", { from, to })),
};

export const promises: Record<string, unknown> = {
  ...Object.fromEntries(Object.entries(functions).map(([name, run]) => [name, located(run)])),
  constants,
};
