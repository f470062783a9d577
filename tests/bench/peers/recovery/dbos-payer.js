import { DBOS } from "@dbos-inc/dbos-sdk";
import { payAll, sendPayment, withOwnClaim } from "./job.js";

const { database, fixed, ownClaim, fork } = JSON.parse(process.argv[2]);
const step = (name, work) => DBOS.runStep(work, { name });
const job = DBOS.registerWorkflow(
  () => payAll(ownClaim ? withOwnClaim(step) : (payment) => step("pay", () => sendPayment(payment)), { fixed }),
  { name: "job" },
);
const applicationVersion = fixed ? "fixed" : "buggy";
DBOS.setConfig({ name: "payer", systemDatabaseUrl: database, applicationVersion, logLevel: "error" });
// This also recovers a workflow that a kill interrupted.
await DBOS.launch();

async function handleOfJob() {
  if (fork) return DBOS.forkWorkflow("job", (await DBOS.listWorkflowSteps("job")).length, { applicationVersion });
  if (await DBOS.getWorkflowStatus("job")) return DBOS.retrieveWorkflow("job");
  return DBOS.startWorkflow(job, { workflowID: "job" })();
}

const handle = await handleOfJob();
process.send(
  await handle.getResult().then(
    (uncertain) => ({ uncertain }),
    (error) => ({ failure: error.name }),
  ),
);
