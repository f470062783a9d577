import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { builtFile } from "../../dist/core/host/paths.js";
import { runs, says } from "../../dist/client/testing/index.js";
import { createSandbox } from "../../dist/sandbox/index.js";
import { replayExchange, startMachine } from "../../dist/sandbox/journal.js";
import { startContender } from "./jobs.js";
import { compare, interleave, note, summarize, time } from "./measure.js";

export async function reads({ folder, script, onPostgres }) {
  const workspace = folder();
  const names = Array.from({ length: 5000 }, (_, n) => `f${n}.txt`);
  for (const name of names) writeFileSync(join(workspace, name), `${name}\n`.padEnd(2048, "lorem ipsum dolor\n"));
  const source = (read) =>
    `let size = 0; for (let n = 0; n < 5000; n++) size += (await ${read}({ path: "f" + n + ".txt" })).length; return size;`;
  const check = (size) => assert.equal(size, 5000 * 2048);
  const peer = await startContender("peers/code-mode.js");
  const ours = (run) => async () => check((await run(source("read_file"), { workspace })).value);
  const measured = await interleave(
    {
      SQLite: ours(script),
      PostgreSQL: ours((await onPostgres()).script),
      codeMode: async () => check(await peer.run("read", workspace, source("files.read_file"))),
      async plain() {
        let size = 0;
        for (const name of names) size += (await readFile(join(workspace, name), "utf8")).length;
        check(size);
      },
    },
    { rounds: 9, warmUp: 2 },
  );
  await peer.stop();
  for (const store of ["SQLite", "PostgreSQL"]) {
    compare(`A script reads 5,000 files, on ${store}`, measured[store], "@utcp/code-mode", measured.codeMode, 1);
    compare("The same", measured[store], "`fs.promises.readFile`", measured.plain, 2.5);
  }
}

export async function check({ folder }) {
  const root = join(process.env.PERDURE_CORPORA ?? "", "tool-catalogues");
  if (!existsSync(root)) return note("Type check with 618 tools", "skipped: PERDURE_CORPORA is not set");
  const catalogued = readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith(".json"))
    .flatMap((name, server) =>
      (JSON.parse(readFileSync(join(root, name), "utf8")).tools ?? []).map((tool) => ({ server, ...tool })),
    )
    .map((tool) => ({
      path: ["mcp", `s${tool.server}`, tool.name],
      description: tool.description ?? "",
      input: tool.inputSchema ?? {},
      output: tool.outputSchema,
    }));
  const read = {
    path: ["read_file"],
    description: "",
    input: { type: "object", properties: { path: { type: "string" } } },
    output: { type: "string" },
  };
  const sandbox = createSandbox();
  const settings = { imports: [], script_cpu_seconds: 10, script_memory_mb: 256 };
  const workspace = folder();
  const start = (functions) => {
    const surface = { id: `${functions.length}`, functions, directOnly: [] };
    return async () => {
      const lines = Array.from(
        { length: 29 },
        (_, n) =>
          `const v${n} = (await read_file({ path: "${randomUUID()}" })).split("\\n").filter((line) => line.length > ${n}).length;`,
      );
      const prepared = await sandbox.prepare({
        language: "typescript",
        source: `${lines.join("\n")}\nreturn v28;`,
        input: null,
        seed: "1",
        surface,
        workspace,
        settings,
      });
      const machine = sandbox.start(prepared.program);
      assert.equal((await machine.react({ settled: [] })).asked.length, 1);
      machine.dispose();
    };
  };
  const { many, few } = await interleave(
    { many: start([read, ...catalogued]), few: start([read, ...catalogued.slice(0, 9)]) },
    { rounds: 60, warmUp: 20 },
  );
  await sandbox.close();
  compare(`Check and start of 30 lines, ${catalogued.length} tools`, many, "10 tools", few, 1.5);
  compare("The same", many, "the budget", 12, 1);
}

export async function replay({ folder, client, script }) {
  const file = join(folder(), "ledger");
  let sessionId;
  const job = "for (let n = 0; n < 10_000; n++) await effect({ ...input, n });";
  const options = { workspace: folder(), yes: true, input: { file } };
  const first = await time(async () => ({ sessionId } = await client.runScript(`${job} throw new Error();`, options)));
  assert.equal(statSync(file).size, 10_000);
  const { sessions, records } = client.backend.store;
  const { lastJournal } = (await sessions.get(sessionId)).checkpoint;
  const sandbox = createSandbox();
  const again = async () => {
    let machine;
    let end;
    for await (const record of records.readChain(lastJournal)) {
      machine ??= startMachine(sandbox, record);
      for (const turn of record.turns ?? []) ({ end } = await replayExchange(machine, turn));
    }
    assert.equal(end?.ok, false);
    machine.dispose();
  };
  const replayed = await interleave({ again }, { rounds: 3, warmUp: 0 });
  await sandbox.close();
  const input = { file: join(folder(), "ledger") };
  const apart = await time(() => script(job.replace("10_000", "200"), { input, settings: { inline: [] } }));
  compare(
    "Replay of 10,000 effects",
    replayed.again,
    "an activity for each, scaled from 200",
    Math.round(apart * 50),
    0.02,
  );
  compare("The same", replayed.again, "their first run", Math.round(first));

  const amended = [];
  for (let round = 0; round < 3; round++) {
    const fork = await client.fork(sessionId);
    const since = Date.now();
    const turn = await client.amend(fork.sessionId, `${job} await effect(input);`, { yes: true });
    assert.equal((await turn.result()).reused, 10_000);
    // The file tells when the new effect came.
    amended.push(statSync(file).mtimeMs - since);
    assert.equal(statSync(file).size, 10_001 + round);
  }
  compare("An amend of them, up to its first new effect", summarize(amended), "their replay", replayed.again, 4);
}

export async function plan({ folder, script, client }) {
  const workspace = folder();
  for (let n = 0; n < 5000; n++)
    writeFileSync(join(workspace, `f${n}.txt`), "old\n".padEnd(2048, "lorem ipsum dolor\n"));
  const edit = '(n: number) => edit_file({ path: "f" + n + ".txt", old_string: "old", new_string: "new" })';
  const source = `await Promise.all(Array.from({ length: 5000 }, (_, n) => n).map(${edit}));`;
  const planned = async () => assert.equal((await client.planScript(source, { workspace })).calls.length, 5000);
  const measured = await interleave({ planned }, { rounds: 3, warmUp: 0 });
  const run = await time(() => script(source, { workspace }));
  compare("A plan of 5,000 file edits", measured.planned, "running them in parallel", Math.round(run), 0.33);
}

export async function steps({ folder, withModel }) {
  // The time between a reply and the next request, in sessions that take turns. Building and sending the transcript is in it.
  const gaps = { long: [], short: [] };
  const sessions = { long: { steps: 510, from: 490 }, short: { steps: 10, from: 2 } };
  let current;
  const { client, close } = await withModel(() => {
    const { name, step, repliedAt } = current;
    if (step >= sessions[name].from) gaps[name].push(performance.now() - repliedAt);
    Object.assign(current, { step: step + 1, repliedAt: performance.now() });
    return step < sessions[name].steps ? runs(`return ${step}`) : says("Done");
  });
  for (const name of ["short", "long", "short"]) {
    current = { name, step: 0 };
    if (name === "long") gaps.short.splice(0, 4);
    assert.equal((await client.run("Count", { workspace: folder(), settings: { max_steps: 0 } })).state, "completed");
  }
  await close();
  compare(
    "A step at step 500, with sending the transcript",
    summarize(gaps.long),
    "at step 5",
    summarize(gaps.short),
    1.5,
  );
}

export async function commands({ folder, localEnv }) {
  const cwd = folder();
  writeFileSync(join(cwd, "empty.ts"), "");
  const node =
    (...args) =>
    () =>
      execFileSync(process.execPath, args, { cwd, env: localEnv, stdio: "ignore" });
  const cli = builtFile("client/cli/main.js");
  const { bare, list, run } = await interleave(
    { bare: node("-e", "0"), list: node(cli, "list"), run: node(cli, "run-script", "empty.ts") },
    { rounds: 15, warmUp: 2 },
  );
  compare("`client list`", list, "`node -e 0`", bare, 6);
  compare("An empty `run-script`", run, "`node -e 0`", bare, 15);
}
