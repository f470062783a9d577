// These drive the engine as the workflow would, with no Temporal, so that a sleep of 61 s can pass at once.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { openSession } from "../../dist/activities/engine/control/open.js";
import { IdleScripts } from "../../dist/activities/engine/live/idle-scripts.js";
import { runScript } from "../../dist/activities/engine/script/run-script.js";
import { Toolboxes } from "../../dist/activities/engine/toolbox/toolboxes.js";
import { fileTools } from "../../dist/activities/tools/files/index.js";
import { newOrigin } from "../../dist/client/sessions/lookup.js";
import { refsOf, Repository } from "../../dist/core/host/history/repository.js";
import { createLogger } from "../../dist/core/host/logger.js";
import { openStore } from "../../dist/core/host/store/index.js";
import { recordOf } from "../../dist/core/host/store/records.js";
import { firstCheckpoint } from "../../dist/core/session.js";
import { settingsSchema } from "../../dist/core/settings/index.js";
import { createSandbox } from "../../dist/sandbox/index.js";
import { connect } from "../support/built-client.js";
import { compare, interleave, note, time } from "./measure.js";

const NEVER = new AbortController().signal;
const SETTINGS = recordOf(settingsSchema.parse({}));
const TICK = 'console.log((await read_file({ path: "big" })).length); await sleep(61_000);';

async function createSession(store, workspace, records = []) {
  const origin = newOrigin(undefined, workspace, "bench");
  const checkpoint = firstCheckpoint(SETTINGS.hash, "Bench");
  await store.sessions.create({ origin, checkpoint, records: [SETTINGS, ...records] });
  return origin;
}

export async function growth({ folder }) {
  const env = { PERDURE_HOME: folder() };
  const workspace = folder();
  writeFileSync(join(workspace, "big"), randomBytes(250_000).toString("hex"));
  writeFileSync(join(workspace, "small"), randomBytes(1000).toString("hex"));
  const [store, sandbox, log] = [await openStore(env), createSandbox(), createLogger("error")];
  const toolboxes = new Toolboxes({ store, env, log, sources: [{ offer: () => ({ tools: fileTools }) }] });
  const services = { store, sandbox, toolboxes, env, log, idleScripts: new IdleScripts(), hooks: [], committed() {} };
  const realNow = Date.now;
  let skipped = 0;
  Date.now = () => realNow() + skipped;

  /** Returns a function that wakes the script, and runs it until it sleeps again. */
  async function start(source) {
    const { id: sessionId } = await createSession(store, workspace);
    const script = recordOf({ language: "typescript", source, input: null, name: "loop" });
    await store.inputs.add(sessionId, "1", { kind: "script", script: script.hash }, [script]);
    let position = await openSession(services, { sessionId });
    return async (ticks = 1) => {
      for (let tick = 0; tick < ticks; tick++) {
        skipped += 61_000;
        do position = await runScript(services, { sessionId, after: position.step, finished: [] }, NEVER);
        while (position.next.ready);
        assert.equal(position.next.kind, "script", position.preview);
      }
    };
  }
  const pragma = async (name) => (await store.database.rows(`PRAGMA ${name}`))[0][name];
  const bytes = async () =>
    ((await pragma("page_count")) - (await pragma("freelist_count"))) * (await pragma("page_size"));
  const grownBy = async (work, before) => (await work(), (await bytes()) - before);

  try {
    const loop = await start(`for (;;) { ${TICK} }`);
    await loop(4);
    const each = Math.round((await grownBy(() => loop(300), await bytes())) / 300);
    compare(
      "A loop reads 500 KB, logs and sleeps 61 s: the store grows, each tick",
      each,
      "the budget",
      2000,
      1,
      "bytes",
    );

    // Laps that are not measured skip the sleep and read a small file, which leaves the same records behind, sooner.
    const laps = (isMeasured) => `const n = input ?? 1;
      if (${isMeasured}) { ${TICK} } else { console.log((await read_file({ path: "small" })).length); await sleep(0); }
      await continue_with(n + 1);`;
    const [early, late] = [await start(laps("n >= 20")), await start(laps("n === 1990 || n >= 2990"))];
    await late();
    const grown = await grownBy(late, await bytes());
    await early();
    const wakes = await interleave({ early, late }, { rounds: 20, warmUp: 0 });
    compare("The same with `continue_with`: its wake at tick 3,000", wakes.late, "at tick 30", wakes.early, 1.5);
    note("Its store grows in the 1,000 ticks before that", `${grown.toLocaleString("en-US")} bytes`);
  } finally {
    Date.now = realNow;
    await sandbox.close();
    await store.database.close();
  }
}

/** Sessions of one workspace, each with a snapshot, a result of its own and one that all share. */
async function collect(folder, count) {
  const [home, workspace] = [folder(), folder()];
  const client = await connect({ env: { PERDURE_HOME: home } });
  const records = (n) => [recordOf(`${n}`.padEnd(2000, "x")), recordOf("shared".repeat(1000))];
  const made = await Promise.all(
    Array.from({ length: count }, (_, n) => createSession(client.backend.store, workspace, records(n))),
  );
  const repository = new Repository(home, workspace);
  await repository.create();
  const commit = (await repository.git(["commit-tree", (await repository.git(["write-tree"])).trim()])).trim();
  const input = made.map(({ traceId }) => `update ${refsOf(traceId)}/${commit} ${commit}\n`).join("");
  await repository.git(["update-ref", "--stdin"], { input });
  const ms = await time(async () => assert.equal((await client.gc({ olderThanMs: 0 })).deletedSessions.length, count));
  await client.close();
  return ms / count;
}

export async function gc({ folder }) {
  const [before, many, after] = [await collect(folder, 500), await collect(folder, 5000), await collect(folder, 500)];
  const round = (ms) => Number(ms.toFixed(2));
  compare(
    "`gc --older-than` of 5,000 sessions, each",
    round(many),
    "of 500, before and after",
    round((before + after) / 2),
    1.5,
  );
}
