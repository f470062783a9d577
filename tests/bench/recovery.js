import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "../../dist/client/index.js";
import { ensureStack, stackStatus, stopStack } from "../../dist/client/stack/index.js";
import { builtFile } from "../../dist/core/host/paths.js";
import { startPostgres } from "../support/postgres.js";
import { compare, summarize, time } from "./measure.js";

const KILLS = 5;
/** The keeper takes a worker that lives for less than five seconds to be in a crash loop, and restarts it later. */
const STEADY_MS = 5200;
/** Longer than a killed worker can go on writing, and shorter than any start. */
const DYING_MS = 50;
const ENDLESS = 'for (let n = 0; ; n++) await write_file({ path: "effect-" + n, content: "x" });';
/** After about how many effects the kill comes. */
const MOMENTS = { "in a script's first 100 calls": 20, "beyond them": 200 };

async function until(probe) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await delay(20)) if (probe()) return;
  assert.fail(`Timed out waiting for ${probe}`);
}

/** From the spawn of a worker that has nothing to do until it polls. */
async function coldStart(env) {
  let worker;
  const ms = await time(() => {
    worker = fork(builtFile("worker/main.js"), { env, execArgv: [], stdio: "ignore" });
    return once(worker, "message", { signal: AbortSignal.timeout(60_000) });
  });
  worker.kill();
  await once(worker, "exit");
  return ms;
}

/** From the kill of the stack's worker to the script's next effect, which its file's time tells. */
async function killToEffect(client, env, workspace, effects) {
  const fileOf = (n) => join(workspace, `effect-${n}`);
  const { workerPid } = await stackStatus(env);
  const { sessionId } = await client.startScript(ENDLESS, { workspace, yes: true });
  await until(() => existsSync(fileOf(effects)));
  const killedAt = Date.now();
  process.kill(workerPid, "SIGKILL");
  await delay(DYING_MS);
  const next = fileOf(readdirSync(workspace).filter((name) => /^effect-\d+$/.test(name)).length);
  await until(() => existsSync(next));
  await client.cancel(sessionId);
  return statSync(next).mtimeMs - killedAt;
}

async function measure(store, env, folder) {
  const { temporalAddress } = await ensureStack(env);
  const idle = { ...env, PERDURE_HOME: folder(), TEMPORAL_ADDRESS: temporalAddress };
  const client = await connect({ env });
  try {
    await coldStart(idle);
    for (const [moment, effects] of Object.entries(MOMENTS)) {
      const [starts, recoveries] = [[], []];
      for (let kill = 0; kill < KILLS; kill++) {
        const steady = delay(STEADY_MS);
        starts.push(await coldStart(idle));
        await steady;
        recoveries.push(await killToEffect(client, env, folder(), effects));
      }
      const work = `From a worker's kill to the next effect, ${moment}, on ${store}`;
      compare(work, summarize(recoveries), "a worker's cold start", summarize(starts), 1.5);
    }
  } finally {
    await client.close();
    await stopStack(env);
  }
}

export async function recovery({ folder, localEnv }) {
  await measure("SQLite", { ...localEnv, PERDURE_HOME: folder() }, folder);
  const postgres = await startPostgres();
  try {
    await measure("PostgreSQL", { ...localEnv, PERDURE_HOME: folder(), PERDURE_STORE: postgres.url }, folder);
  } finally {
    await postgres.stop();
  }
}
