import { join, resolve } from "node:path";
import { build } from "esbuild";
import { LRUCache } from "lru-cache";
import { UsageError } from "../../core/errors.ts";
import { stampOf } from "../../core/host/files/look.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { sha256 } from "../../core/host/sha256.ts";
import { complaintsIn, SCRIPT_SYNTAX, withEsbuild } from "./esbuild.ts";

/** A package as one CommonJS text. It is part of the program, so an upgrade cannot change a script that has begun. */
export type Library = { code: string; hash: string };

interface Bundle {
  library: Library;
  files: string[];
  stamp: string;
}

const MAX_MEGABYTES = 8;
const KEPT_BUNDLES = 32;

/** Whether the setting `imports` covers `specifier`, as a package or a path inside one. */
export function isListed(specifier: string, imports: readonly string[]): boolean {
  const climbs = specifier.split(/[/\\]/).includes("..");
  return imports.some((name) => specifier === name || (specifier.startsWith(`${name}/`) && !climbs));
}

function explain(specifier: string, error: unknown): UsageError {
  const reason = complaintsIn(error)[0]!.text;
  return new UsageError(
    reason === `Could not resolve "${specifier}"`
      ? `"${specifier}" is allowed, but is not installed. Install it with npm in the workspace.`
      : `"${specifier}" cannot run in a script, which takes only pure JavaScript: ${reason}. Use its browser build, if it has one.`,
  );
}

async function bundle(specifier: string, workspace: string): Promise<Bundle> {
  const { outputFiles, metafile } = await withEsbuild(() =>
    build({
      ...SCRIPT_SYNTAX,
      stdin: { contents: `module.exports = require(${JSON.stringify(specifier)})`, resolveDir: workspace },
      absWorkingDir: PACKAGE_ROOT,
      nodePaths: [join(PACKAGE_ROOT, "node_modules")],
      bundle: true,
      platform: "browser",
      // Packages probe these to learn where they run.
      banner: { js: "var process = { env: {} }, global = globalThis, self = globalThis;" },
      minifyWhitespace: true,
      metafile: true,
      write: false,
    }),
  ).catch((error: unknown) => Promise.reject(explain(specifier, error)));
  const code = outputFiles[0]!.text;
  if (code.length > MAX_MEGABYTES * 2 ** 20) {
    throw new UsageError(`"${specifier}" bundles to more than ${MAX_MEGABYTES} MB. Import a smaller part of it.`);
  }
  const files = Object.keys(metafile.inputs).map((file) => resolve(PACKAGE_ROOT, file));
  return { library: { code, hash: sha256(code) }, files, stamp: stampOf(files) };
}

/** Bundles each package once, and again when its files change. */
export class Libraries {
  readonly #bundles = new LRUCache<string, Bundle>({ max: KEPT_BUNDLES });

  async get(specifier: string, workspace: string): Promise<Library> {
    const key = JSON.stringify([workspace, specifier]);
    const kept = this.#bundles.get(key);
    if (kept && stampOf(kept.files) === kept.stamp) return kept.library;
    const fresh = await bundle(specifier, workspace);
    this.#bundles.set(key, fresh);
    return fresh.library;
  }
}
