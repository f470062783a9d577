// A user of the library who sees sessions through: starts them, settles what they ask and resumes them after a pause.
// It remembers nothing, so after a kill it sends the same requests again, under the same keys.
import { setTimeout as delay } from "node:timers/promises";
import { Backend } from "../../dist/client/sessions/backend.js";
import { connect } from "../../dist/client/client.js";
import { Inputs } from "../../dist/core/host/store/inputs.js";
import { BUG, LABEL } from "./scenario.js";
import { around, reached, report, spring } from "./trap.js";

around(Inputs.prototype, "add", (add) => {
  reached("before-input");
  return add();
});
around(Backend.prototype, "signal", async (signal, [, , options]) => {
  reached(options?.input === undefined ? "after-decision" : "after-input");
  await signal();
  reached("after-signal");
});

let following = 0;
setInterval(() => {
  const fault = following > 0 && spring("busy");
  if (fault) report({ hit: fault });
}, 25);
process.on("disconnect", () => process.exit(1));

async function settle(client, { id, calls }, request) {
  const options = { request: request.id };
  const [, label] = LABEL.exec(JSON.stringify(request.arguments));
  if (request.kind === "question") await client.answer(id, "An answer", options);
  else if (calls.find((call) => call.label === label).kind === "refused") await client.deny(id, options);
  else await client.approve(id, options);
}

async function seeThrough(client, scenario, workspace) {
  const { id, own, scripts, settings } = scenario;
  const options = { id, workspace, settings, idempotencyKey: "first" };
  let turn = await (own ? client.startScript(scripts[0], options) : client.start(`@${id}@`, options));
  for (;;) {
    const { state, pending, error } = await turn.result();
    if (state === "waiting") await settle(client, scenario, pending[0]);
    else if (state === "paused") await client.resume(id);
    else if (own && error?.message.startsWith(BUG))
      turn = await client.amend(id, scripts[1], { idempotencyKey: "fix" });
    else return { id, state, error };
  }
}

const connecting = connect();
process.on("message", async ({ scenario, workspace }) => {
  if (!scenario) return;
  following++;
  for (let ended; !ended;) {
    try {
      ended = await seeThrough(await connecting, scenario, workspace);
      report({ ended });
    } catch (error) {
      console.error(scenario.id, error.name, error.message);
      await delay(500);
    }
  }
  following--;
});
await connecting;
report({ ready: true });
