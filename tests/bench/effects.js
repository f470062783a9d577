// In every contender, an effect appends one byte to a file.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { compare, interleave } from "./measure.js";
import { startContender } from "./jobs.js";

const COUNT = 2000;
const LOOPS = {
  sequence: (call, count) => `for (let n = 0; n < ${count}; n++) await ${call};`,
  parallel: (call, count) => `await Promise.all(Array.from({ length: ${count} }, () => ${call}));`,
};

function counting(folder, count) {
  return (run) => async () => {
    const file = join(folder(), "ledger");
    await run(file);
    assert.equal(statSync(file).size, count);
  };
}

export async function effects({ folder, script, onPostgres }) {
  const { script: scriptOnPostgres, postgres } = await onPostgres();
  const dbos = await startContender("peers/dbos.js", { args: [await postgres.create()] });
  const restate = await startContender("peers/restate.js");
  const counted = counting(folder, COUNT);
  try {
    for (const [shape, target] of Object.entries({ sequence: 1.5, parallel: 1 })) {
      const source = LOOPS[shape]("effect(input)", COUNT);
      const measured = await interleave(
        {
          SQLite: counted((file) => script(source, { input: { file } })),
          PostgreSQL: counted((file) => scriptOnPostgres(source, { input: { file } })),
          dbos: counted((file) => dbos.run(shape, file, COUNT)),
          restate: counted((file) => restate.run(shape, file, COUNT)),
        },
        { rounds: 3, per: COUNT, warmUp: shape === "sequence" ? 1 : 0 },
      );
      for (const store of ["SQLite", "PostgreSQL"]) {
        const work = `2,000 effects in ${shape}, each, on ${store}`;
        compare(work, measured[store], "DBOS steps on PostgreSQL", measured.dbos, target);
        compare("The same", measured[store], "Restate", measured.restate);
      }
    }
  } finally {
    await Promise.all([dbos.stop(), restate.stop()]);
  }
}

/** What a call costs when it has an activity of its own. */
export async function activities({ folder, script, client, env }) {
  const bare = await startContender("bare-worker.js", { env });
  const temporal = await client.backend.temporal();
  const settings = { inline: [] };
  const shapes = {
    sequence: { count: 200, target: 1.5, rounds: 5 },
    parallel: { count: COUNT, target: 1.2, rounds: 3 },
  };
  try {
    for (const [shape, { count, target, rounds }] of Object.entries(shapes)) {
      const counted = counting(folder, count);
      const contenders = {
        ours: counted((file) => script(LOOPS[shape]("effect(input)", count), { input: { file }, settings })),
        bare: counted((file) =>
          temporal.workflow.execute(shape, { workflowId: randomUUID(), taskQueue: "bare", args: [file, count] }),
        ),
      };
      if (shape === "sequence")
        contenders.shell = counted((file) =>
          script(LOOPS[shape]("shell(input)", count), { input: { command: `printf x >> '${file}'` }, settings }),
        );
      const measured = await interleave(contenders, { rounds, per: count, warmUp: shape === "sequence" ? 1 : 0 });
      compare(
        `${count.toLocaleString("en-US")} effects in ${shape}, each in its own activity`,
        measured.ours,
        "a bare activity",
        measured.bare,
        target,
      );
      if (measured.shell)
        compare(
          "The same as `shell` commands",
          measured.shell,
          "a bare activity, which starts no process",
          measured.bare,
        );
    }
  } finally {
    await bare.stop();
  }
}
