// `npm run test:mcp -- [SCENARIO …]`: runs the official conformance suite against Perdure's MCP client and server.
// The suite needs Node 22, so the first run installs that with micromamba, and the suite with npm, into .cache.
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { build } from "esbuild";
import { ROOT } from "../../tooling/files.js";
import { SERVER_SCENARIOS, startServer } from "./server.js";

const VERSION = "0.1.16";
const here = join(ROOT, "tests/mcp-conformance");
const cache = join(ROOT, ".cache/mcp-conformance");
const [node, suite, client] = ["node", VERSION, "client.mjs"].map((name) => join(cache, name));
const options = { stdio: "inherit", env: { ...process.env, PATH: join(node, "bin") + delimiter + process.env.PATH } };

if (Number.parseInt(process.versions.node) < 22 && !existsSync(join(node, "bin/node"))) {
  const args = ["create", "--yes", "--quiet", "--prefix", node, "--channel", "conda-forge", "nodejs=22"];
  if (spawnSync("micromamba", args, options).status !== 0) {
    console.error("The suite needs Node 22. Run this with Node 22 or later, or install micromamba, which fetches it.");
    process.exit(2);
  }
}
const program = join(suite, "node_modules/.bin/conformance");
if (!existsSync(program)) {
  const name = `@modelcontextprotocol/conformance@${VERSION}`;
  execFileSync("npm", ["install", "--ignore-scripts", "--prefix", suite, name], options);
}
await build({
  entryPoints: [join(here, "client.ts")],
  outfile: client,
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
});

/** Not in step with this process, which has to answer the suite meanwhile. */
const run = (...args) =>
  new Promise((resolve) =>
    execFile(program, args, { env: options.env, cwd: cache }, (error, stdout, stderr) =>
      resolve({ error, stdout, stderr }),
    ),
  );
const listed = (await run("list", "--client")).stdout.match(/(?<=^ +- )\S+/gm);
const scenarios = process.argv.length > 2 ? process.argv.slice(2) : [...listed, ...SERVER_SCENARIOS];
let passed = 0;
let server;
try {
  // One at a time, because a scenario that measures a delay fails when the others keep the machine busy.
  for (const scenario of scenarios) {
    const target = listed.includes(scenario)
      ? ["client", "--command", `"${process.execPath}" "${client}"`]
      : ["server", "--url", (server ??= await startServer()).url];
    const { error, stdout, stderr } = await run(...target, "--scenario", scenario);
    console.log(error ? `FAILED ${scenario}\n${stdout}${stderr}` : `ok     ${scenario}`);
    if (!error) passed++;
  }
} finally {
  await server?.close();
}
console.log(`${passed} of ${scenarios.length} scenarios passed.`);
process.exitCode = passed === scenarios.length ? 0 : 1;
