import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { randomFrom } from "../../../crash/random.js";
import { ORDERS } from "./job.js";

/** Answers each JSON request on loopback with what `answer` gives, and hangs up if that is nothing. */
export async function serveJson(answer) {
  const server = createServer(async (request, response) => {
    const reply = await answer(await json(request));
    if (reply === undefined) response.destroy();
    else response.end(JSON.stringify(reply));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** Each kill strikes at the first request for its order. Every other one comes after the payment was applied. */
export function chooseKills({ seed, count, afterMs }) {
  const orders = randomFrom(seed).shuffle(ORDERS).slice(0, count);
  return orders.map(({ id }, index) => ({ id, applied: index % 2 === 0, afterMs }));
}

/** The service that takes the payments. It calls `kill` while the payer waits for a reply, and then sends none. */
export async function startLedger(kills, kill) {
  const payments = ORDERS.map(() => 0);
  const due = new Map(kills.map((point) => [point.id, point]));
  const server = await serveJson(async ({ id }) => {
    const point = due.get(id);
    due.delete(id);
    if (!point || point.applied) payments[id]++;
    if (!point) return "paid";
    if (point.afterMs) await delay(point.afterMs);
    await kill();
  });
  return {
    ...server,
    /** The ledger's own count, set against what the job reported. A job that says it has failed has lost nothing in silence. */
    tally({ uncertain = [], failure }) {
      const unpaid = ORDERS.map(({ id }) => id).filter((id) => payments[id] === 0);
      const unexplained = unpaid.filter((id) => !uncertain.includes(id)).length;
      return {
        kills: kills.length - due.size,
        once: payments.filter((count) => count === 1).length,
        repeated: payments.filter((count) => count > 1).length,
        lost: failure ? 0 : unexplained,
        leftByFailure: failure ? unexplained : 0,
        uncertain: uncertain.length,
        uncertainUnpaid: unpaid.length - unexplained,
      };
    },
  };
}
