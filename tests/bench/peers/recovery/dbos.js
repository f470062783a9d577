import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { startPostgres } from "../../../support/postgres.js";

const PAYER = fileURLToPath(new URL("dbos-payer.js", import.meta.url));

export async function openDbos() {
  const postgres = await startPostgres();
  async function run(trial, options) {
    const database = options.database ?? (await postgres.create());
    await trial.start(process.execPath, [PAYER, JSON.stringify({ ...options, database })]);
    return trial.message();
  }

  return {
    kills: {
      DBOS: (trial) => run(trial, { fixed: true }),
      "DBOS, with a claim of your own": (trial) => run(trial, { fixed: true, ownClaim: true }),
    },
    bug: {
      async "DBOS: fork onto the fixed version"(trial) {
        const database = await postgres.create();
        assert.deepEqual(await run(trial, { database, fixed: false }), { failure: "SyntaxError" });
        return run(trial, { database, fixed: true, fork: true });
      },
    },
    close: () => postgres.stop(),
  };
}
