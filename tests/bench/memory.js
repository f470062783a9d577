import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { runs, says } from "../../dist/client/testing/index.js";
import { note } from "./measure.js";

const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(bytes < 1e7 ? 1 : 0)} MB`;

/** Resident bytes of a process's children: the sandbox and the type checker. */
function childrenOf(pid) {
  const rows = execFileSync("ps", ["-A", "-o", "ppid=,rss="], { encoding: "utf8" }).trim().split("\n");
  return rows
    .map((row) => row.trim().split(/\s+/).map(Number))
    .reduce((sum, [parent, rss]) => sum + (parent === pid ? rss * 1024 : 0), 0);
}

export async function memory({ folder, script, client, withModel, restartWorker }) {
  const worker = await restartWorker();
  const workspace = folder();
  await script("return 1", { workspace });
  const idle = { rss: (await worker.run("memory")).rss, children: childrenOf(worker.pid) };
  note(
    "Memory of an idle worker",
    `${megabytes(idle.rss)}, and ${megabytes(idle.children)} in its sandbox and checker`,
  );

  const live = [];
  for (let n = 0; n < 50; n++) {
    const turn = await client.startScript('console.log("up"); for (;;) await sleep(9000);', { workspace });
    for await (const event of turn) if (event.type === "log") break;
    live.push(turn.sessionId);
  }
  note("Memory of each live script, of 50", megabytes((childrenOf(worker.pid) - idle.children) / 50));
  await Promise.all(live.map((id) => client.cancel(id)));

  const model = await withModel(({ lastResult, results }) =>
    results.length > 0 ? says(lastResult) : runs("return 1"),
  );
  const marks = [];
  let sessionId;
  for (let turn = 1; turn <= 1000; turn++) {
    // Twenty conversations of fifty turns.
    const result = await model.client.run("Go", turn % 50 === 1 ? { workspace } : { sessionId });
    assert.equal(result.text, "1");
    sessionId = result.sessionId;
    model.model.requests.length = 0;
    if (turn % 250 === 0) marks.push(await worker.run("memory"));
  }
  await model.close();
  note(
    "Worker after 250, 500, 750 and 1,000 turns",
    `heap ${marks.map(({ heapUsed }) => megabytes(heapUsed)).join(", ")}; resident ${marks.map(({ rss }) => megabytes(rss)).join(", ")}`,
  );
}
