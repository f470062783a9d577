// Bundles the programs whose start someone waits for.
import { join } from "node:path";
import { bundleProgram } from "../programs/bundle.js";

/** zod's namespace object would bring the messages of some fifty languages along. */
const englishOnly = {
  name: "english-only",
  setup(plugin) {
    plugin.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};

export default async function bundlePrograms(root) {
  const built = (path) => join(root, "dist", path);
  await Promise.all([
    bundleProgram(built("client/cli/run.js"), built("bin/cli"), { minifyWhitespace: true, plugins: [englishOnly] }),
    // It keeps its lines, since its stack traces go to a log, and all of zod, which it hands to extensions.
    bundleProgram(built("worker/run.js"), built("bin/worker")),
  ]);
}
