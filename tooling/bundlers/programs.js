// Bundles the programs whose start someone waits for.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bundleProgram, isOurs } from "../programs/bundle.js";

/** Only the parts of zod that the source names. The bundler cannot tell those from `z`, which is one object. */
const partsOfZod = {
  name: "parts-of-zod",
  setup(plugin) {
    plugin.onResolve({ filter: /^zod$/ }, ({ kind, importer }) =>
      kind === "dynamic-import" || importer.endsWith("extensions/load.js")
        ? { path: "zod", external: true }
        : undefined,
    );
    plugin.onLoad({ filter: /dist.*\.js$/, namespace: "file" }, ({ path }) =>
      isOurs(path)
        ? { contents: readFileSync(path, "utf8").replace('{ z } from "zod"', '* as z from "zod"') }
        : undefined,
    );
  },
};

export default async function bundlePrograms(root) {
  const built = (path) => join(root, "dist", path);
  await Promise.all([
    bundleProgram(built("client/cli/run.js"), built("bin/cli"), {
      core: [built("client/cli/program.js"), built("client/index.js")],
      minifyWhitespace: true,
      plugins: [partsOfZod],
    }),
    // It keeps its lines, since its stack traces go to a log, and all of zod, which it hands to extensions.
    bundleProgram(built("worker/run.js"), built("bin/worker"), { core: [built("worker/serve.js")] }),
  ]);
}
