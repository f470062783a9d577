// Records the fixtures of the current store format: a real store with parked sessions, and real workflow histories.
// Run it once for each new format, after a build. A released format's fixtures are never recorded again.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { historyToJSON } from "@temporalio/common/lib/proto-utils";
import Sqlite from "better-sqlite3";
import { connect } from "../support/built-client.js";
import { stopStack } from "../../dist/client/stack/index.js";
import { runs, says, serveScriptedModel, thinks } from "../../dist/client/testing/index.js";
import { PACKAGE_ROOT } from "../../dist/core/host/paths.js";
import { STORE_VERSION } from "../../dist/core/host/store/migrations.js";

const target = join(PACKAGE_ROOT, `tests/replay/fixtures/format-${STORE_VERSION}`);
assert(!existsSync(target), `${target} exists. Remove it first, if its format has not been released.`);

// A fixed folder, so that the fixtures tell nothing of the machine that recorded them.
const root = "/tmp/perdure-fixture";
const workspace = join(root, "workspace");
mkdirSync(workspace, { recursive: true });
const model = await serveScriptedModel(({ prompt, lastResult }) => {
  if (lastResult !== undefined || prompt === "Help") return says(lastResult ?? "Helped");
  if (prompt === "Sleep") return runs("await sleep(86_400_000)");
  return thinks(
    "I should ask.",
    runs(
      'await store("helper", await subagent({ prompt: "Help" })); return [await ask_user({ question: "Name?" }), await load("helper")]',
    ),
  );
});
const env = { PATH: process.env.PATH, HOME: process.env.HOME, PERDURE_HOME: join(root, "home"), ...model.env };
// Variables that a program adds would be sealed with this home's key, and lead later turns to this model.
Object.assign(process.env, env);
const perdure = await connect({ env });
const options = (id) => ({ id, workspace, settings: { snapshots: false, policy: { allow: ["shell"] } } });

const typescript = `
  const drawn = [Date.now(), Math.random(), crypto.randomUUID()];
  await shell({ command: "echo " + JSON.stringify(drawn.join()) + " > drawn" });
  await Promise.all([sleep(20), shell({ command: "echo before >> ledger" }), shell({ command: "true" })]);
  const same = (await read_file({ path: "drawn" })).trim() === drawn.join();
  await write_file({ path: "ledger", content: "after\\n", append: true });
  return same;`;
const python = `import random
drawn = random.random()
echoed = await shell(command=f"echo {drawn} | tee drawn")
await write_file(path="ledger", content="after\\n", append=True)
float(echoed["stdout"]) == drawn`;
assert.equal((await perdure.runScript(typescript, options("typescript"))).state, "waiting");
assert.equal((await perdure.runScript(python, { ...options("python"), language: "python" })).state, "waiting");
assert.equal((await perdure.run("Ask", options("conversation"))).state, "waiting");

for await (const event of await perdure.start("Sleep", options("stopped"))) if (event.name === "sleep") break;
await perdure.pause("stopped");
await perdure.resume("stopped");
await perdure.cancel("stopped");
assert.equal((await (await perdure.send("stopped", "Help")).result()).state, "completed");

// Past its first 100 calls it sprints, and the one that fails gets an activity of its own.
const many = `await Promise.all(Array.from({ length: 100 }, () => sql({ query: "CREATE TABLE IF NOT EXISTS t (n)" })));
  for (const n of ["1", "2", "oops", "3"]) await sql({ query: "INSERT INTO t VALUES (" + n + ")" }).catch(() => {});`;
assert.equal((await perdure.runScript(many, { ...options("sprints"), yes: true })).state, "completed");

mkdirSync(target, { recursive: true });
const { workflow } = await perdure.backend.temporal();
const ids = ["typescript", "python", "conversation", "stopped", "sprints"];
ids.push(...(await perdure.backend.store.sessions.subagentsOf("conversation")).map(({ id }) => id));
for (const id of ids) {
  const handle = workflow.getHandle(id);
  while ((await handle.describe()).raw.pendingActivities.length > 0) await delay(50);
  // Workers and sticky queues are named after their host.
  const history = historyToJSON(await handle.fetchHistory()).replace(/"\d+@[^"]*"/g, '"worker"');
  writeFileSync(join(target, `${id}.history.json.gz`), gzipSync(history));
}
await Promise.all([perdure.close(), model.close(), stopStack(env)]);

const store = new Sqlite(join(env.PERDURE_HOME, "store.db"));
store.exec(`VACUUM INTO '${root}/copy.db'`).close();
writeFileSync(join(target, "store.db.gz"), gzipSync(readFileSync(`${root}/copy.db`)));
rmSync(root, { recursive: true });
