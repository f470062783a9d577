import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort } from "../../../support/postgres.js";
import { installApart } from "../install.js";
import { ORDERS, scriptOfJob } from "./job.js";
import { serveJson } from "./ledger.js";

const SOURCE = fileURLToPath(new URL("eve", import.meta.url));
const EVE = join(SOURCE, "node_modules/eve/bin/eve.js");

function runs(options) {
  const js = scriptOfJob({ pay: "tools.pay", doubt: "may or may not have taken effect", ...options });
  return { toolCalls: [{ name: "workflow", input: { js } }] };
}

/** The model under kills. Each message lists the orders to pay. */
function payListed({ messages, lastUserMessage }) {
  if (messages.at(-1).role === "tool") return "Done.";
  return runs({ fixed: true, orders: JSON.parse(lastUserMessage) });
}

/** The model that writes the bug, and then a fix for the orders that `choose` takes from eve's report of the failure. */
const fixing =
  (choose) =>
  ({ toolResults: [first, second] }) => {
    if (!first) return runs({ fixed: false });
    return second ? "Done." : runs({ fixed: true, orders: choose(first.output) });
  };

/** A session's events up to the end of a turn, or nothing if the server dies first. */
async function readEvents(url, turns) {
  const events = [];
  let rest = "";
  try {
    for await (const text of (await fetch(url)).body.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      events.push(...lines.filter(Boolean).flatMap((line) => JSON.parse(line).facts ?? []));
      if (dataOf(events, "turn.settled").length === turns) return events;
    }
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
  }
}

const dataOf = (events, type) => events.filter((event) => event.type === type).map(({ data }) => data);

/** Each payment that eve's log shows as started, with its outcome. */
function paymentsIn(events) {
  const started = new Set(dataOf(events, "call.started").map(({ callId }) => callId));
  const outcomes = new Map(dataOf(events, "call.settled").map(({ callId, outcome }) => [callId, outcome]));
  return dataOf(events, "call.requested")
    .filter(({ callId, capability }) => capability.name === "pay" && started.has(callId))
    .map(({ callId, input }) => ({ id: input.id, outcome: outcomes.get(callId) }));
}

export async function openEve({ folder, env: inherited, node24 }) {
  const env = { ...inherited, PATH: dirname(node24) + delimiter + inherited.PATH, EVE_TELEMETRY_DISABLED: "1" };
  installApart(SOURCE, { env: { ...process.env, PATH: env.PATH } });
  const app = join(folder, "eve");
  for (const name of ["agent", "package.json"]) cpSync(join(SOURCE, name), join(app, name), { recursive: true });
  symlinkSync(join(SOURCE, "node_modules"), join(app, "node_modules"));
  execFileSync(node24, [EVE, "build"], { cwd: app, env, stdio: "pipe" });

  async function converse(trial, url) {
    const post = async (path, orders) => {
      const body = JSON.stringify({ message: JSON.stringify(orders) });
      const response = await fetch(url + path, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      });
      assert(response.ok, `eve answered ${path} with ${response.status}.`);
      return response.json();
    };
    await trial.until(() =>
      fetch(`${url}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    const session = `/session/${(await post("/session", ORDERS)).sessionId}`;
    for (let turns = 1; ; turns++) {
      const events = await trial.until(() => readEvents(`${url}${session}/stream`, turns));
      const payments = paymentsIn(events);
      if (dataOf(events, "turn.settled").at(-1).outcome === "completed") {
        const uncertain = payments.filter(({ outcome }) => outcome !== "completed").map(({ id }) => id);
        return { uncertain, failedTurns: turns - 1 };
      }
      // A turn fails at its fourth crash, and asks for another message. This one leaves out all that eve has started.
      await post(
        session,
        ORDERS.filter((order) => !payments.some(({ id }) => id === order.id)),
      );
    }
  }

  const withModel = (reply) => async (trial) => {
    rmSync(join(app, ".eve/.workflow-data"), { recursive: true, force: true });
    const model = await serveJson(reply);
    const port = await freePort();
    try {
      const args = [EVE, "start", "--host", "127.0.0.1", "--port", `${port}`];
      await trial.start(node24, args, { cwd: app, env: { ...env, MODEL_URL: model.url } });
      return await converse(trial, `http://127.0.0.1:${port}/eve/v1`);
    } finally {
      model.close();
    }
  };

  return {
    kills: { eve: withModel(payListed) },
    bug: {
      "eve: the model leaves out what was done": withModel(fixing(({ calls }) => ORDERS.slice(calls.completed))),
      "eve: the model sends the whole fixed script": withModel(fixing(() => ORDERS)),
    },
    close() {},
  };
}
