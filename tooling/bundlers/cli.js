// Bundles the command line with the packages that nearly every command loads. Finding and compiling their hundreds of
// modules one by one would take longer than most commands do.
import { rmSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { listFiles, writeIfChanged } from "../files.js";

const BUNDLED = /^(zod|commander|iconv-lite|@temporalio\/(client|envconfig))($|\/)/;

/** The sandbox loads modules by computed names, and other packages are needed by few commands. */
const leaveTheRest = (root) => ({
  name: "leave-the-rest",
  setup(plugin) {
    plugin.onResolve({ filter: /./ }, ({ path, importer, kind, resolveDir }) => {
      if (kind === "entry-point" || !importer.startsWith(join(root, "dist"))) return undefined;
      if (!path.startsWith(".")) return BUNDLED.test(path) ? undefined : { path, external: true };
      const target = join(resolveDir, path).slice(join(root, "dist").length);
      return target.startsWith("/sandbox/") ? { path: `..${target}`, external: true } : undefined;
    });
  },
});

/** A lazily imported CommonJS package would have only a default export in the bundle. This gives it its names back. */
const namedExports = (root) => ({
  name: "named-exports",
  setup(plugin) {
    plugin.onResolve({ filter: /^@temporalio\// }, ({ path, kind }) =>
      kind === "dynamic-import" && BUNDLED.test(path) ? { path, namespace: "named" } : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: "named" }, ({ path }) => {
      const names = Object.keys(createRequire(import.meta.url)(path));
      return { contents: `export { ${names.join()} } from "${path}";`, resolveDir: root };
    });
  },
});

/** zod's namespace object would bring the messages of some fifty languages along. */
const englishOnly = {
  name: "english-only",
  setup(plugin) {
    plugin.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};

export default async function bundleCli(root) {
  const outdir = join(root, "dist/bin");
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: ["./dist/client/cli/run.js"],
    outdir,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    minifyWhitespace: true,
    minifySyntax: true,
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    write: false,
    plugins: [namedExports(root), leaveTheRest(root), englishOnly],
  });
  for (const { path, text } of outputFiles) writeIfChanged(path, text);
  const made = new Set(outputFiles.map(({ path }) => basename(path)));
  for (const file of listFiles(outdir)) if (!made.has(file)) rmSync(join(outdir, file));
}
