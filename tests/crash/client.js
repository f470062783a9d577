// A user of the library who sees sessions through: starts them, settles what they ask, sends them events and resumes
// them after a pause. It remembers nothing, so after a kill it sends the same requests again, under the same keys.
import { setTimeout as delay } from "node:timers/promises";
import { Backend } from "../../dist/client/sessions/backend.js";
import { connect } from "../../dist/client/client.js";
import { Emitted } from "../../dist/core/host/store/emitted.js";
import { Inputs } from "../../dist/core/host/store/inputs.js";
import { Plans } from "../../dist/core/host/store/plans.js";
import { Requests } from "../../dist/core/host/store/requests.js";
import { CALLS, LABEL, SECRET } from "./calls.js";
import { BUG } from "./languages.js";
import { note } from "./ledger.js";
import { around, reached, report, spring } from "./trap.js";

const EVENT_GAP_MS = 300;

around(Inputs.prototype, "add", (add) => {
  reached("before-input");
  return add();
});
around(Backend.prototype, "signal", async (signal, [, , options]) => {
  if (options?.input !== undefined) reached("after-input");
  await signal();
  reached("after-signal");
});
for (const [owner, method, point] of [
  [Requests, "answer", "after-decision"],
  [Plans, "approve", "after-decision"],
  [Emitted, "add", "after-emit"],
]) {
  around(owner.prototype, method, async (store) => {
    const isStored = await store();
    if (isStored) reached(point);
    return isStored;
  });
}

let following = 0;
setInterval(() => {
  const fault = following > 0 && spring("busy");
  if (fault) report({ hit: fault });
}, 25);
process.on("disconnect", () => process.exit(1));

const tagOf = (call) => LABEL.exec(JSON.stringify(call.arguments))?.[0];
/** Before the approval itself, so that the ledger has it ahead of the effect. */
const noteApproval = (call) => note(process.env.CRASH_LEDGER, { approves: tagOf(call) });

async function settle(client, { id, calls, byPlan }, request) {
  const options = { request: request.id };
  if (request.kind === "question") return client.answer(id, "An answer", options);
  const isUnwanted = (call) => CALLS[calls.find(({ label }) => `@${label}@` === tagOf(call))?.kind]?.error === "Denied";
  const plan = byPlan ? await client.plan(id, options) : undefined;
  if (plan?.calls.some((call) => call.firm && tagOf(call) === tagOf(request))) {
    const strike = plan.calls.flatMap((call, index) => (call.firm && isUnwanted(call) ? [index] : []));
    plan.calls.filter((call) => call.firm && call.verdict === "ask" && !isUnwanted(call)).forEach(noteApproval);
    return client.approve(id, { plan: plan.id, strike });
  }
  if (isUnwanted(request)) return client.deny(id, options);
  noteApproval(request);
  return client.approve(id, options);
}

function start(client, { id, own, scripts, settings, language, user, secret }, workspace) {
  const identity = user && { user, secrets: { [SECRET.name]: secret } };
  const options = { id, workspace, settings, ...identity, idempotencyKey: "first" };
  return own ? client.startScript(scripts[0], { ...options, language }) : client.start(`@${id}@`, options);
}

/** Some come before their wait, and some after. */
async function sendEvents(client, { id, events }) {
  for (const event of events) {
    const { duplicate } = await client.emit(id, "tick", event, { key: event });
    if (!duplicate) await delay(EVENT_GAP_MS);
  }
}

/** It resumes and amends as an operator does, without naming the session's user. */
async function seeThrough(client, scenario, workspace) {
  const { id, own, scripts } = scenario;
  let turn = await start(client, scenario, workspace);
  for (;;) {
    const { state, pending, error } = await turn.result();
    if (state === "waiting") await settle(client, scenario, pending[0]);
    else if (state === "paused") await client.resume(id);
    else if (own && error?.message.startsWith(BUG))
      turn = await client.amend(id, scripts[1], { idempotencyKey: "fix" });
    else return { id, state, error };
  }
}

async function insist({ id }, request) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      console.error(id, error.name, error.message);
      await delay(500);
    }
  }
}

const connecting = connect();
process.on("message", async ({ scenario, workspace }) => {
  if (!scenario) return;
  const client = await connecting;
  following++;
  const [ended] = await Promise.all([
    insist(scenario, () => seeThrough(client, scenario, workspace)),
    insist(scenario, () => sendEvents(client, scenario)),
  ]);
  report({ ended });
  following--;
});
await connecting;
report({ ready: true });
