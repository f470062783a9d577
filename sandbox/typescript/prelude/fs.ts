import { Buffer } from "buffer/index.js";
import path from "path-browserify";
import { callFor, located } from "./functions.ts";
import { namedError } from "./host.ts";

type Options = string | { encoding?: string | null; flag?: string; withFileTypes?: boolean; recursive?: boolean };
type Entry = { name: string; type: string };
type Status = { type: string; size: number; modified: string; mode: number };

const isUtf8 = (encoding: string): boolean => /^utf-?8$/i.test(encoding);
const optionsOf = (options?: Options | null): Exclude<Options, string> =>
  typeof options === "string" ? { encoding: options } : (options ?? {});

/** The tests are methods, as in Node, so that they stay out of logs and stored values. */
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

async function readFile(path: string, options?: Options): Promise<string | Uint8Array> {
  const { encoding } = optionsOf(options);
  if (encoding && isUtf8(encoding)) return callFor<string>("read_file", { path });
  const bytes = Buffer.from(await callFor<string>("read_file", { path, encoding: "base64" }), "base64");
  return encoding ? bytes.toString(encoding) : bytes;
}

async function writeFile(path: string, data: string | Uint8Array, options?: Options): Promise<void> {
  const { encoding, flag = "w" } = optionsOf(options);
  if (typeof data !== "string" && !(data instanceof Uint8Array)) {
    throw new TypeError("writeFile takes text or bytes. Write `JSON.stringify(value)` for other data.");
  }
  const content =
    typeof data === "string" && isUtf8(encoding ?? "utf8")
      ? { content: data }
      : { content: Buffer.from(data as string, encoding ?? undefined).toString("base64"), encoding: "base64" };
  const mode = flag.includes("x") ? { overwrite: false } : flag.includes("a") ? { append: true } : { overwrite: true };
  await callFor("write_file", { path, ...content, ...mode });
}

async function readdir(folder: string, options?: Options): Promise<(string | Kind)[]> {
  const { withFileTypes, recursive } = optionsOf(options);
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

async function stat(path: string): Promise<Kind> {
  const { type, size, modified, mode } = await callFor<Status>("stat", { path });
  const mtime = new Date(modified);
  return Object.assign(new Kind(type), { size, mode, mtime, mtimeMs: mtime.getTime() });
}

async function rm(path: string, options: { recursive?: boolean; force?: boolean } = {}): Promise<void> {
  try {
    await callFor("remove", { path, recursive: options.recursive });
  } catch (error) {
    if (!options.force || (error as { code?: string }).code !== "ENOENT") throw error;
  }
}

/** Without `recursive`, Node refuses a folder that exists, and scripts use that as a lock or a test. */
async function mkdir(path: string, options?: Options): Promise<void> {
  if (!optionsOf(options).recursive && (await stat(path).catch(() => undefined))) {
    throw namedError("Error", `mkdir: ${path} already exists.`, "EEXIST");
  }
  await callFor("mkdir", { path });
}

const functions: Record<string, (...args: never[]) => Promise<unknown>> = {
  readFile,
  writeFile,
  readdir,
  stat,
  mkdir,
  rm,
  rmdir: rm,
  unlink: (path: string) => rm(path),
  access: async (path: string) => void (await stat(path)),
  appendFile: (path: string, data: string, options?: Options) =>
    writeFile(path, data, { ...optionsOf(options), flag: "a" }),
  copyFile: async (from: string, to: string) => writeFile(to, await readFile(from)),
  rename: async (from: string, to: string) => void (await callFor("move", { from, to })),
};

export const promises: Record<string, unknown> = {
  ...Object.fromEntries(Object.entries(functions).map(([name, run]) => [name, located(run)])),
  constants: { F_OK: 0, R_OK: 4 },
};
