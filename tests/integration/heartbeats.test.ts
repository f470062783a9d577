import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { heartbeatInterval } from "../../activities/engine/running-work.ts";
import { connect } from "../../client/client.ts";
import { heartbeatTimeoutFor } from "../../worker/heartbeats.ts";
import { finalizers, stopServer, tempFolder, until } from "../support/basics.ts";
import { startWorker } from "../support/cluster.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();

test.each([
  [{}, 3600],
  [{ address: "temporal.internal:7233", tls: true }, 3600],
  [{ address: "tmprl.cloud.example.com:7233" }, 3600],
  [{ address: "team.a1b2c.tmprl.cloud:7233" }, 30],
  [{ address: "us-east-1.aws.api.temporal.io:7233" }, 30],
  [{ address: "10.0.0.5:7233", tls: { serverNameOverride: "team.a1b2c.tmprl.cloud" } }, 30],
])("with the connection %j, a running call sends %d heartbeats an hour", (connection, count) => {
  expect(3_600_000 / heartbeatInterval(heartbeatTimeoutFor(connection, {}))).toBe(count);
});

test("with Temporal Cloud's timeout, a command costs one activity and no heartbeat, and a cancel needs none", async () => {
  const requests: { closed: boolean }[] = [];
  const silentModel = createServer(({ method }, response) =>
    method === "POST" ? requests.push(response) : response.writeHead(404).end(),
  );
  await new Promise<void>((resolve) => silentModel.listen(0, "127.0.0.1", resolve));
  finalizers.push(() => stopServer(silentModel));
  const ANTHROPIC_BASE_URL = `http://127.0.0.1:${(silentModel.address() as any).port}`;

  const TEMPORAL_ADDRESS = (await stack.status()).temporalAddress!;
  const env = { ...stack.env, PERDURE_HOME: tempFolder(), TEMPORAL_ADDRESS };
  const worker = await startWorker({ ...env, PERDURE_TEST_HEARTBEAT_TIMEOUT_MS: "150000" }, "--task-queue", "cloud");
  const sent = async (operation: string) => {
    const lines = (await (await fetch(`${worker.url}/metrics`)).text()).split("\n");
    const counts = lines.filter((line) => line.startsWith("temporal_request{") && line.includes(`"${operation}"`));
    return counts.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  };
  await using client = await connect({
    env: { ...env, ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY: "key" },
    taskQueue: "cloud",
  });

  const workspace = tempFolder();
  const script = await client.startScript('await shell({ command: "touch started; sleep 2.5" })', {
    workspace,
    yes: true,
  });
  await until(() => existsSync(join(workspace, "started")));
  const heartbeats = await sent("RecordActivityTaskHeartbeat");
  const { sessionId } = await script.result();
  expect(await sent("RecordActivityTaskHeartbeat")).toBe(heartbeats);
  const { events } = JSON.parse(await stack.temporal("workflow", "show", "-w", sessionId, "-o", "json"));
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(activities.map(({ activityType, heartbeatTimeout }) => [activityType.name, heartbeatTimeout])).toEqual([
    ["openSession", "5s"],
    ["runScript", "150s"],
    ["callToolAndContinue", "150s"],
  ]);

  const turn = await client.start("Hello", { workspace: tempFolder() });
  await until(() => requests.length > 0);
  await client.cancel(turn.sessionId);
  await until(() => requests[0].closed, "the model's request to be dropped");
  expect(await sent("RespondActivityTaskCompleted")).toBeGreaterThan(0);
  await worker.stop();
});
