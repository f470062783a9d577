// A job meets a second date format in its sixth run, and is repaired. The API and the model are stand-ins on loopback.
// Run it with: npx tsx examples/library-self-repair.ts
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "perdure";
import { calls, runs, says, serveScriptedModel } from "perdure/testing";

// The API hands out four new orders at each request, and keeps what is synced. Order 23 is the first with a new format.
const synced: { id: number; day: string }[] = [];
let lastOrder = 0;
const nextOrder = () => ({ id: ++lastOrder, placed: lastOrder < 23 ? "2026-03-01T22:30:00-05:00" : "02.03.2026" });
const api = createServer(async (request, response) => {
  if (request.method === "POST") synced.push((await json(request)) as (typeof synced)[number]);
  response.end(JSON.stringify(request.method === "POST" ? {} : Array.from({ length: 4 }, nextOrder)));
});
await once(api.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${(api.address() as AddressInfo).port}`;

const source = String.raw`function dayOf(placed: string): string {
  if (!/^\d{4}-\d\d-\d\d/.test(placed)) throw new Error("Not a date: " + placed);
  return placed.slice(0, 10);
}
const orders = await (await fetch(input.url + "/orders")).json();
for (const { id, placed } of orders)
  await fetch(input.url + "/synced", { method: "POST", body: JSON.stringify({ id, day: dayOf(placed) }) });
return orders.length;
`;

// Both patches read the new format. The first also turns every date into UTC, which moves evening orders by a day.
const reorder = String.raw`  placed = placed.replace(/^(\d\d)\.(\d\d)\.(\d{4})$/, "$3-$2-$1");`;
const good = source.replace("\n", () => `\n${reorder}\n`);
const careless = good.replace("placed.slice", "new Date(placed).toISOString().slice");
const model = await serveScriptedModel([
  runs('return (await failed_run_calls({ name: "web_fetch" }))[0].value'),
  calls("propose_patch", { source: careless, explanation: "Parse every date, in either format." }),
  calls("propose_patch", { source: good, explanation: "The API now also sends dates as DD.MM.YYYY. Read those too." }),
  says("The patch reads both formats."),
]);

const perdure = await connect({ env: { ...process.env, ...model.env } });
const workspace = mkdtempSync(join(tmpdir(), "orders-"));
const policy = { allow: [`web_fetch(${new URL(url).host})`] };
const settings = { provider: "anthropic" as const, model: "claude-opus-5-6", policy };
// A real job would have `every: "1h"`. This one is started by hand, so that the example need not wait.
const options = { workspace, settings, onDemand: true, repair: true };
const { scheduleId } = (await perdure.addSchedule({ source, input: { url }, name: "sync.ts" }, options)).schedule;

async function run(number: number) {
  const result = await (await perdure.startJob(scheduleId)).result();
  console.log(`Run ${number}: ${result.state}. ${result.error?.message ?? ""}`);
  return result;
}

try {
  for (let number = 1; number <= 5; number++) await run(number);
  const sixth = await run(6);

  // A webhook would bring this request to a person.
  let job = await perdure.showSchedule(scheduleId);
  for (; !job.proposal; job = await perdure.showSchedule(scheduleId)) {
    assert.notEqual(job.recentRuns[0]?.repair?.state, "failed");
    await sleep(200);
  }
  const { sessionId, request } = job.proposal;
  console.log(`\nThe model was told of its first patch:\n${model.requests[2]?.lastResult}`);
  const asked = await perdure.request(sessionId, request);
  console.log(`\nA person is asked about its second:\n${asked.kind === "approval" && asked.preview}\n`);

  await perdure.approve(sessionId, { request });
  for (; job.openRepair; job = await perdure.showSchedule(scheduleId)) await sleep(200);
  console.log(`Run 6: ${(await perdure.result(sixth.sessionId)).state}. The job is at version ${job.version}.`);
  const seventh = await run(7);

  const expected = Array.from({ length: 28 }, (_, i) => ({ id: i + 1, day: i < 22 ? "2026-03-01" : "2026-03-02" }));
  assert.deepEqual(synced, expected);
  assert.deepEqual([seventh.usage.steps, model.requests.length], [0, 4]);
  console.log("Each of the 28 orders was synced once, and the seventh run used no model.");
} finally {
  await perdure.removeSchedule(scheduleId);
  await Promise.all([perdure.close(), model.close()]);
  api.close();
}
