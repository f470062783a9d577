import { fileURLToPath } from "node:url";
import { freePort } from "../../../support/postgres.js";
import { startRestate } from "../restate-server.js";

const PAYER = fileURLToPath(new URL("restate-payer.js", import.meta.url));

export async function openRestate() {
  const restate = await startRestate();
  process.on("exit", restate.stop);

  async function deploy(trial, options) {
    const port = await freePort();
    await trial.start(process.execPath, [PAYER, JSON.stringify({ ...options, port })]);
    await trial.message();
    return restate.register(port);
  }
  async function invoke(trial, options) {
    await deploy(trial, options);
    return (await restate.invoke("/payer/job/send")).invocationId;
  }
  function untilInvocation(trial, id, holds) {
    const query = `SELECT status, last_failure, completion_failure FROM sys_invocation WHERE id = '${id}'`;
    return trial.until(async () => (await restate.admin("POST", "/query", { query })).rows.find(holds));
  }
  async function reportOf(trial, id) {
    const { completion_failure: failure } = await untilInvocation(trial, id, ({ status }) => status === "completed");
    return failure ? { failure } : { uncertain: await restate.output(id) };
  }
  const underKills = (options) => async (trial) => reportOf(trial, await invoke(trial, { ...options, fixed: true }));

  return {
    kills: {
      Restate: underKills({}),
      "Restate, `maxRetryAttempts: 1` on each step": underKills({ runOptions: { maxRetryAttempts: 1 } }),
      "Restate, one attempt for the invocation": underKills({ retryPolicy: { maxAttempts: 1, onMaxAttempts: "kill" } }),
      "Restate, with a claim of your own": underKills({ ownClaim: true }),
    },
    bug: {
      async "Restate: pause, and resume on the fixed deployment"(trial) {
        const id = await invoke(trial, { fixed: false });
        await untilInvocation(trial, id, (row) => row.last_failure?.includes("JSON"));
        await restate.admin("PATCH", `/invocations/${id}/pause`);
        await untilInvocation(trial, id, ({ status }) => status === "paused");
        await restate.admin("PATCH", `/invocations/${id}/resume?deployment=${await deploy(trial, { fixed: true })}`);
        return reportOf(trial, id);
      },
    },
    close: restate.stop,
  };
}
