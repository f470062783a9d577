// Bundles the code that runs in each isolate before its script.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

export default async function bundlePrelude(root) {
  const { SCRIPT_SYNTAX } = await import(pathToFileURL(join(root, "dist/sandbox/typescript/esbuild.js")));
  await build({
    ...SCRIPT_SYNTAX,
    entryPoints: [join(root, "sandbox/typescript/prelude/index.ts")],
    outfile: join(root, "dist/sandbox/typescript/prelude.bundle.js"),
    format: "iife",
    bundle: true,
    banner: { js: '"use strict";' },
  });
}
