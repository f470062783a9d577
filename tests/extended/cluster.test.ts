import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { connect } from "../../client/client.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { startWorker } from "../support/cluster.ts";
import { cleanEnv, linesOf, useStack } from "../support/harness.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";

// The stack lends only its server. Each host has a home of its own, and they share nothing but Temporal and PostgreSQL.
const stack = useStack();

(postgresPrograms() ? describe : describe.skip)("hosts on one cluster (skipped without PostgreSQL)", () => {
  let shared: Record<string, string>;
  const host = (extra = {}) => cleanEnv({ ...shared, PERDURE_HOME: tempFolder(), ...extra });
  const clientOf = async (taskQueue: string) => {
    const client = await connect({ env: host(), taskQueue });
    finalizers.unshift(() => client.close());
    return client;
  };

  beforeAll(async () => {
    const postgres = await startPostgres();
    finalizers.push(() => postgres.stop());
    await stack.temporal("operator", "namespace", "create", "--namespace", "team");
    shared = {
      PERDURE_STORE: postgres.url,
      TEMPORAL_ADDRESS: (await stack.status()).temporalAddress!,
      TEMPORAL_NAMESPACE: "team",
    };
  });

  test("a queue with no worker is reported; then each queue's work runs on its own host", async () => {
    const workspaces = { east: tempFolder(), west: tempFolder() };
    const file = stack.scriptFile('return (await shell({ command: "echo $SITE | tee site" })).stdout');
    const args = ["run-script", file, "--yes", "--task-queue", "east", "--workspace", workspaces.east];
    const early = stack.spawnCli(args, { env: host() });
    await until(() => early.output.stderr.includes("No worker is polling the task queue east"));

    const [east] = await Promise.all(
      ["east", "west"].map((SITE) => startWorker(host({ SITE }), "--task-queue", SITE, "--concurrency", "20")),
    );
    expect(await early.done).toMatchObject({ code: 0, stdout: "east\n" });
    const west = await clientOf("west");
    const { sessionId } = await west.runScript('await shell({ command: "echo $SITE > site" })', {
      workspace: workspaces.west,
    });
    await (await clientOf("east")).approve(sessionId);
    expect((await (await west.attach(sessionId)).result()).state).toBe("completed");
    expect(Object.values(workspaces).map((folder) => linesOf(join(folder, "site")))).toEqual([["east"], ["west"]]);
    expect((await west.tools({ workspace: "/only/on/the/host" })).tools.map((tool) => tool.name)).toContain("shell");

    expect((await fetch(`${east.url}/health`)).status).toBe(200);
    expect(await (await fetch(`${east.url}/metrics`)).text()).toMatch(
      /^temporal_activity_execution_latency.*task_queue="east"/m,
    );
    expect(await east.stop()).toBe(0);
  });

  test("two workers on one queue and volume take over from each other mid-script, after a drain and after a kill", async () => {
    const [env, workspace] = [host(), tempFolder()];
    const first = await startWorker(env, "--task-queue", "pair", "--drain-seconds", "0.2");
    const source =
      'for (const n of [0, 1, 2]) await shell({ command: `echo ${n} >> ledger; until [ -e go${n} ]; do sleep 0.02; done` }); return "done"';
    const turn = await (await clientOf("pair")).startScript(source, { workspace, yes: true });
    const reach = (n: number) => until(() => linesOf(join(workspace, "ledger")).length > n);
    const release = (n: number) => writeFileSync(join(workspace, `go${n}`), "");

    await reach(0);
    const second = await startWorker(env, "--task-queue", "pair");
    expect(await first.stop()).toBe(0);
    release(0);
    await reach(1);
    await startWorker(env, "--task-queue", "pair");
    process.kill(second.pid, "SIGKILL");
    [1, 2].forEach(release);
    expect((await turn.result()).value).toBe("done");
    expect(linesOf(join(workspace, "ledger"))).toEqual(["0", "1", "2"]);
    expect(existsSync(join(env.PERDURE_HOME!, "store.db"))).toBe(false);
  });
});
