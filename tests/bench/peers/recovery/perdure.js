import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect } from "../../../../dist/client/index.js";
import { ensureStack, stopStack } from "../../../../dist/client/stack/index.js";
import { scriptOfJob } from "./job.js";

const PAYER = fileURLToPath(new URL("perdure-payer.js", import.meta.url));
const script = (fixed) => scriptOfJob({ pay: "pay", doubt: "OutcomeUnknown", fixed });
const reportOf = ({ state, value, error }) => (state === "completed" ? { uncertain: value } : { failure: error.name });

export async function openPerdure({ folder, env: inherited }) {
  const env = { ...inherited, PERDURE_HOME: join(folder, "home") };
  await ensureStack(env);
  const client = await connect({ env, taskQueue: "payer" });

  async function run(trial, source) {
    await trial.start(process.execPath, [PAYER], { env });
    return client.runScript(source, { workspace: mkdtempSync(join(folder, "w")), yes: true });
  }
  async function runIntoBug(trial) {
    const { sessionId, error } = await run(trial, script(false));
    assert.equal(error?.name, "SyntaxError");
    return sessionId;
  }
  const amend = async (sessionId) =>
    reportOf(await (await client.amend(sessionId, script(true), { yes: true })).result());

  return {
    kills: { Perdure: async (trial) => reportOf(await run(trial, script(true))) },
    bug: {
      "Perdure: amend": async (trial) => amend(await runIntoBug(trial)),
      async "Perdure: the whole fixed script, sent as a new one"(trial) {
        const sessionId = await runIntoBug(trial);
        return reportOf(await client.runScript(script(true), { sessionId, yes: true }));
      },
    },
    async close() {
      await client.close();
      await stopStack(env);
    },
  };
}
