import { extname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Jiti } from "jiti";
import * as zod from "zod";
import { messageOf, UsageError } from "../../errors.ts";
import type { Register } from "../../extension.ts";
import { oneLine } from "../../text.ts";
import { isFolder, stampOf } from "../files/look.ts";
import { builtFile, makePrivateFolder } from "../paths.ts";
import { realPath } from "../files/real-path.ts";
import { readUserText } from "../files/text-file.ts";
import { DEADLINE_MS, withDeadline } from "./deadline.ts";
import { readManifest } from "./packages.ts";
import { type Registration, runRegister } from "./register.ts";

interface LoadedExtension extends Registration {
  /** Whether a file that it was made from has changed since. */
  isStale(): boolean;
}

/**
 * Runs the module at `path` afresh, and then its `register`. A failure is one line that says where it lies,
 * with `hasGuard` if the module seems meant to guard calls.
 */
export async function loadExtension(home: string, path: string): Promise<LoadedExtension> {
  const jiti = await createLoader(home, path);
  let filename = path;
  let source = "";
  try {
    filename = entryOf(jiti, path);
    const stamps = new Map([path, filename].map((file) => [file, stampOf([file])]));
    source = readUserText(filename, "extension");
    const cache = {};
    // Left to Node, a JavaScript module could neither be loaded again nor find `perdure`.
    const options = { filename, ext: extname(filename).toLowerCase(), cache, async: true, forceTranspile: true };
    const module = await withDeadline("Loading", DEADLINE_MS, () => jiti.evalModule(source, options));
    for (const file of Object.keys(cache)) if (!stamps.has(file)) stamps.set(file, stampOf([file]));
    const registration = await runRegister(registerOf(module));
    return { ...registration, isStale: () => [...stamps].some(([file, stamp]) => stampOf([file]) !== stamp) };
  } catch (error) {
    throw Object.assign(new UsageError(explain(error, filename)), { hasGuard: source.includes("before_tool") });
  }
}

async function createLoader(home: string, path: string): Promise<Jiti> {
  const [{ createJiti }, perdure] = await Promise.all([
    import("jiti"),
    import(pathToFileURL(builtFile("client/index.js")).href),
  ]);
  const jiti = createJiti(path, {
    moduleCache: false,
    // The default is a folder that other users may be able to write to.
    fsCache: makePrivateFolder(join(home, "extensions", ".cache")),
    virtualModules: { perdure, zod, "zod/v4": zod },
  });
  // Loads the compiler now, so that no extension's deadline pays for it, or cuts it off half loaded.
  jiti.transform({ source: "" });
  return jiti;
}

function entryOf(jiti: Jiti, path: string): string {
  if (!isFolder(path)) return realPath(path);
  const { name, exports, main = "index" } = readManifest(path);
  const parentURL = pathToFileURL(join(path, "package.json"));
  const entry = jiti.esmResolve(name && exports ? name : join(path, main), { parentURL, try: true });
  if (!entry) throw new UsageError('The folder has no entry point. Add index.ts, or set "main" in its package.json.');
  return fileURLToPath(entry);
}

function registerOf(module: unknown): Register {
  const { register, default: main } = Object(module) as { register?: unknown; default?: { register?: unknown } };
  const found = [register, main?.register, main, module].find((candidate) => typeof candidate === "function");
  if (found) return found as Register;
  throw new UsageError("It exports no `register` function. If it is a helper, start its name with an underscore.");
}

function explain(error: unknown, filename: string): string {
  const message = oneLine(messageOf(error).replace(/\nRequire stack:.*/s, ""), 600);
  const line = /^:\d+/.exec(String((error as Error | undefined)?.stack).split(filename)[1] ?? "")?.[0] ?? "";
  return message.includes(filename) ? message : `${message} (${filename}${line})`;
}
