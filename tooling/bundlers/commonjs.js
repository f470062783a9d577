// Makes the entry points for `require`, which before Node 20.19 cannot load an ES module. They are no second copy of
// the library: each asynchronous function forwards to the real one, and only the small synchronous helpers are bundled.
import { basename, join, relative } from "node:path";
import { build } from "esbuild";
import { writeIfChanged } from "../files.js";

/** For each entry point's folder: the modules that do the work, and their asynchronous functions. */
const ENTRY_POINTS = {
  client: { "client.js": ["connect", "openInstallation", "replayFile", "backtestFiles"] },
  "client/http": { "handler.js": ["createHandler"] },
  "client/testing": { "server.js": ["serveScriptedModel"], "stack.js": ["startTestStack"] },
  worker: { "index.js": ["startWorker"] },
};

// The real functions throw the ES module's errors, which `instanceof` must accept for the bundled classes too.
const SHARED_CLASSES = `
for (const [name, value] of Object.entries(module.exports)) {
  if (!(value.prototype instanceof Error)) continue;
  const descends = (object) => object != null && (object.constructor?.name === name || descends(Object.getPrototypeOf(object)));
  Object.defineProperty(value, Symbol.hasInstance, {
    value(candidate) {
      return this === value ? descends(candidate) : Object.prototype.isPrototypeOf.call(this.prototype, candidate);
    },
  });
}`;

function forwarding(path, names) {
  const contents = names
    .map((name) => `export const ${name} = async (...args) => (await import("./${basename(path)}")).${name}(...args);`)
    .join("\n");
  const setup = (plugin) => {
    plugin.onLoad({ filter: /\.js$/ }, (file) => (file.path === path ? { contents } : undefined));
    plugin.onResolve({ filter: /./ }, ({ kind, path: imported, resolveDir }) => {
      if (kind === "entry-point") return undefined;
      const external = kind === "dynamic-import" || !imported.startsWith(".");
      return { path: external ? imported : join(resolveDir, imported), external, sideEffects: false };
    });
  };
  return { name: "forward", setup };
}

function declarations(values) {
  const from = 'from "./index.js" with { "resolution-mode": "import" };';
  const lines = values.flatMap((name) => [
    `export declare const ${name}: typeof esm.${name};`,
    ...(/^[A-Z]/.test(name) ? [`export type ${name} = esm.${name};`] : []),
  ]);
  return [`import type * as esm ${from}`, `export type * ${from}`, ...lines, ""].join("\n");
}

export default async function bundleCommonJs(root) {
  for (const [entry, modules] of Object.entries(ENTRY_POINTS)) {
    const folder = join(root, "dist", entry);
    const options = {
      absWorkingDir: root,
      entryPoints: [`./${relative(root, join(folder, "index.js"))}`],
      bundle: true,
      platform: "node",
      write: false,
      plugins: Object.entries(modules).map(([module, names]) => forwarding(join(folder, module), names)),
    };
    const [{ outputFiles }, { metafile }] = await Promise.all([
      build({ ...options, format: "cjs", footer: { js: SHARED_CLASSES } }),
      build({ ...options, format: "esm", metafile: true }),
    ]);
    writeIfChanged(join(folder, "index.cjs"), outputFiles[0].text);
    writeIfChanged(join(folder, "index.d.cts"), declarations(Object.values(metafile.outputs)[0].exports));
  }
}
