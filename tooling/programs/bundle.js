// Bundles a program with the packages that it loads at its start. Finding and compiling their hundreds of modules one by
// one would take longer than all else that it does then.
import { readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join, relative } from "node:path";
import { build } from "esbuild";
import { listFiles, ROOT, writeIfChanged } from "../files.js";
import { temporalSdk, WORKFLOW_THREAD } from "./temporal-sdk.js";

const BUNDLED = /^(zod|commander|iconv-lite|fastest-levenshtein|lru-cache|ignore|picomatch|@temporalio\/\w+)($|\/)/;
const SHARED = { absWorkingDir: ROOT, bundle: true, platform: "node", minifySyntax: true, write: false };

const require = createRequire(import.meta.url);

export const isOurs = (file) => file.startsWith(ROOT) && !file.startsWith(join(ROOT, "node_modules"));

/** Other packages are native, or are loaded only when they are needed. */
const leaveTheRest = {
  name: "leave-the-rest",
  setup(plugin) {
    plugin.onResolve({ filter: /^[^./]/, namespace: "file" }, ({ path, importer }) =>
      BUNDLED.test(path) || !isOurs(importer) ? undefined : { path, external: true },
    );
  },
};

/** A lazily imported CommonJS package would have only a default export in the bundle. This gives it its names back. */
const namedExports = {
  name: "named-exports",
  setup(plugin) {
    plugin.onResolve({ filter: /^@temporalio\// }, ({ path, kind }) =>
      kind === "dynamic-import" ? { path, namespace: "named" } : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: "named" }, ({ path }) => ({
      contents: `export { ${Object.keys(require(path)).join()} } from "${path}";`,
      resolveDir: ROOT,
    }));
  },
};

/** Puts computed imports in a form that the bundler follows. Otherwise they would load second copies of our classes. */
const computedImports = {
  name: "computed-imports",
  setup(plugin) {
    plugin.onLoad({ filter: /dist.(sandbox.\w+|core.host.extensions.load)\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8")
        .replaceAll(/import\(__rewriteRelativeImportExtension\(`(.*?)\.ts`\)\)/g, "import(`$1.js`)")
        .replace(/import\(.*builtFile\("client.index.js"\)\).href\)\)/, 'import("../../../client/index.js")'),
    }));
  },
};

/**
 * The bundler makes a file for each set of lazy imports that share a module, and a start would load dozens of those.
 * If every lazy import depends on the modules `core`, which are loaded by then anyway, all that those need is one file.
 */
const keepTogether = (core) => ({
  name: "keep-together",
  setup(plugin) {
    plugin.onResolve({ filter: /^\./ }, ({ path, kind, importer, resolveDir }) =>
      kind === "dynamic-import" && isOurs(importer)
        ? { path: relative(ROOT, join(resolveDir, path)), namespace: "lazy" }
        : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: [
        ...core.map((file) => `import ${JSON.stringify(file)};`),
        `export * from ${JSON.stringify(join(ROOT, path))};`,
      ].join(""),
      resolveDir: ROOT,
    }));
  },
});

/** Fills `outdir`, which must be inside the package, and returns the file to run. The other options are esbuild's. */
export async function bundleProgram(entry, outdir, { core = [], plugins = [], ...options } = {}) {
  const { outputFiles } = await build({
    ...SHARED,
    ...options,
    entryPoints: [entry],
    outdir,
    splitting: true,
    format: "esm",
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    plugins: [namedExports, leaveTheRest, computedImports, keepTogether(core), temporalSdk, ...plugins],
  });
  if (outputFiles.some(({ text }) => text.includes(WORKFLOW_THREAD.file))) {
    const thread = await build({
      ...SHARED,
      entryPoints: [WORKFLOW_THREAD.entry],
      outfile: join(outdir, WORKFLOW_THREAD.file),
      minifyWhitespace: true,
      plugins: [WORKFLOW_THREAD.plugin, temporalSdk],
    });
    outputFiles.push(...thread.outputFiles);
  }
  for (const { path, text } of outputFiles) writeIfChanged(path, text);
  const made = new Set(outputFiles.map(({ path }) => basename(path)));
  for (const file of listFiles(outdir)) if (!made.has(file)) rmSync(join(outdir, file));
  return join(outdir, basename(entry));
}
