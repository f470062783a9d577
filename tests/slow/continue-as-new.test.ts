import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { holds, runs, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();

test("continue-as-new in the middle of a script carries a prompt, an approval, a timer, processes and a subagent", async () => {
  const workspace = tempFolder();
  const script = `
    await sql({ query: "CREATE TABLE t (n)" });
    const server = await shell({ command: "echo up; sleep 300", background: true });
    let fired = false;
    const timer = setTimeout(() => (fired = true), 86_400_000);
    const waits = Promise.all([
      subagent({ prompt: "Help" }),
      shell({ command: "echo once >> ledger; until [ -e go ]; do sleep 0.05; done; echo through" }).then((run) => run.stdout),
      mkdir({ path: "asked" }),
    ]);
    await Promise.all(Array.from({ length: 1500 }, (_, n) => sql({ query: "INSERT INTO t VALUES (?)", params: [n] })));
    const [counts] = await sql({ query: "SELECT count(*) AS n, count(DISTINCT n) AS different FROM t" });
    console.log("inserted");
    const results = await waits;
    clearTimeout(timer);
    const { status } = await process.status({ process_id: server.process_id });
    await process.stop({ process_id: server.process_id });
    return [counts, results, status, fired];`;
  const helper = holds(says("Helped"));
  const { model, client } = await stack.model([runs(script), helper, says("All done")]);
  // With an activity for each call, the inserts fill a history.
  const settings = { policy: { allow: ["sql", "shell"] }, foreground_seconds: 600, inline: [] };
  const { sessionId } = await client.start("Go", { workspace, settings });
  await helper.reached;
  await client.send(sessionId, "Queued");
  for await (const event of client.events(sessionId, { follow: true })) if (event.type === "log") break;

  const { events } = await (await client.backend.temporal()).workflow.getHandle(sessionId).fetchHistory();
  expect(events![0].workflowExecutionStartedEventAttributes!.continuedExecutionRunId).toBeTruthy();
  helper.release();
  writeFileSync(join(workspace, "go"), "");
  await client.approve(sessionId);
  await until(async () => (await client.show(sessionId)).state === "completed");
  expect(JSON.parse(model.requests[2].lastResult!.replace(/^[^]*Returned: /, ""))).toEqual([
    { n: 1500, different: 1500 },
    ["Helped", "through\n", null],
    "running",
    false,
  ]);
  expect(model.requests[2].prompt).toBe("Queued");
  expect(linesOf(join(workspace, "ledger"))).toEqual(["once"]);
}, 240_000);
