// npm run bench [-- NAME…]: measures Perdure beside its baselines, and prints a Markdown table.
import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../support/postgres.js";
import { connect } from "../support/built-client.js";
import { ensureStack, stopStack } from "../../dist/client/stack/index.js";
import { serveScriptedModel } from "../../dist/client/testing/index.js";
import { activities, effects } from "./effects.js";
import { gc, growth } from "./growth.js";
import { startContender } from "./jobs.js";
import { memory } from "./memory.js";
import { openapi } from "./openapi.js";
import { installPeers } from "./peers/install.js";
import { recovery } from "./recovery.js";
import { check, commands, plan, reads, replay, steps } from "./speed.js";
import { tokens } from "./tokens.js";

const BENCHMARKS = {
  reads,
  check,
  openapi,
  commands,
  effects,
  activities,
  steps,
  tokens,
  memory,
  replay,
  plan,
  growth,
  gc,
  recovery,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
if (!chosen.every((name) => Object.hasOwn(BENCHMARKS, name))) {
  console.error(`Choose among: ${Object.keys(BENCHMARKS).join(", ")}`);
  process.exit(2);
}

installPeers();
const root = realpathSync(mkdtempSync(join(tmpdir(), "perdure-bench-")));
const folder = () => mkdtempSync(join(root, "w"));
// NODE_EXTRA_CA_CERTS alone can treble the time of `node -e 0`, and so flatter every ratio to it.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(ANTHROPIC|OPENAI|TEMPORAL|OTEL|PERDURE|GITHUB|GH|NODE)_/.test(name),
);
const localEnv = { ...Object.fromEntries(inherited), PERDURE_HOME: join(root, "home") };
let worker;
let client;
const closers = [];
try {
  const env = { ...localEnv, TEMPORAL_ADDRESS: (await ensureStack(localEnv)).temporalAddress };
  const restartWorker = async () => {
    await worker?.stop();
    return (worker = await startContender("our-worker.js", { env }));
  };
  await restartWorker();
  client = await connect({ env, taskQueue: "bench" });
  const scriptsOf = (user) => async (source, options) => {
    const result = await user.runScript(source, { workspace: folder(), yes: true, ...options });
    assert.equal(result.state, "completed", result.error?.message);
    return result;
  };
  const script = scriptsOf(client);
  const startOnPostgres = async () => {
    const postgres = await startPostgres();
    closers.push(postgres.stop);
    const there = { ...env, PERDURE_STORE: await postgres.create() };
    closers.push((await startContender("our-worker.js", { env: there, args: ["bench-postgres"] })).stop);
    const user = await connect({ env: there, taskQueue: "bench-postgres" });
    closers.push(() => user.close());
    return { postgres, script: scriptsOf(user) };
  };
  let postgresSide;
  const onPostgres = () => (postgresSide ??= startOnPostgres());
  const withModel = async (replies, extraEnv) => {
    const model = await serveScriptedModel(replies);
    const user = await connect({ env: { ...env, ...model.env, ...extraEnv }, taskQueue: "bench" });
    return { model, client: user, close: () => Promise.all([user.close(), model.close()]) };
  };

  console.log(
    `${availableParallelism()} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0].toFixed(1)} at the start\n`,
  );
  console.log("| Work | Perdure | Beside | Ratio | Target |\n| --- | --- | --- | --- | --- |");
  for (const name of chosen)
    await BENCHMARKS[name]({ env, localEnv, client, folder, script, onPostgres, withModel, restartWorker });
} finally {
  for (const close of closers.toReversed()) await close();
  await worker?.stop();
  await client?.close();
  await stopStack(localEnv);
  rmSync(root, { recursive: true, force: true });
}
