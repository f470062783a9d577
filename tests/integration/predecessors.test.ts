// Every timeout here is longer than a test may take, so work goes on only if the next worker frees it.
import { randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { connect } from "../../client/client.ts";
import { stackStatus, stopStack } from "../../client/stack/index.ts";
import { relievePredecessors, stackIdentity } from "../../worker/predecessors.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();
const HOUR = { seconds: 3600 };
const [DEAD, NEXT] = [stackIdentity(12), stackIdentity(1)];

test("a script goes on after its worker is killed in the middle of a call, which is not made again", async () => {
  const TEMPORAL_ADDRESS = (await stack.status()).temporalAddress!;
  const env = {
    ...stack.env,
    PERDURE_HOME: tempFolder(),
    TEMPORAL_ADDRESS,
    PERDURE_TEST_HEARTBEAT_TIMEOUT_MS: "3600000",
  };
  finalizers.unshift(() => stopStack(env));
  await using client = await connect({ env });
  const workspace = tempFolder();
  const command = "echo ran >> log; until [ -e go ]; do sleep 0.02; done";
  const script = await client.startScript(`await shell({ command: "${command}" })`, { workspace, yes: true });
  await until(() => existsSync(join(workspace, "log")));
  process.kill((await stackStatus(env)).workerPid!, "SIGKILL");
  writeFileSync(join(workspace, "go"), "");
  expect((await script.result()).state).toBe("completed");
  expect(linesOf(join(workspace, "log"))).toEqual(["ran"]);
});

/** A workflow on a queue of its own, whose tasks the test takes as the worker `identity`. */
async function workflowOf(identity: string) {
  const client = await stack.client.backend.temporal();
  const service: any = client.workflowService;
  const name = randomUUID();
  const poll = (kind: string, request: object): Promise<any> =>
    client.withDeadline(Date.now() + 60_000, () => service[`poll${kind}TaskQueue`]({ ...as, ...request }));
  const as = { namespace: "default", identity, taskQueue: { name } };
  const options = { workflowId: name, taskQueue: name, workflowTaskTimeout: "2 minutes" } as const;
  const handle = await client.workflow.start("any", options);
  finalizers.unshift(() => handle.terminate());
  const { taskToken } = await poll("Workflow", {});
  const errors: unknown[] = [];
  return {
    handle,
    service,
    poll,
    errors,
    complete: (request: object) => service.respondWorkflowTaskCompleted({ ...as, taskToken, ...request }),
    nextTask: () => poll("Workflow", { identity: NEXT }),
    async startActivity() {
      const attributes = { activityId: "1", activityType: { name: "any" }, ...as, startToCloseTimeout: HOUR };
      await this.complete({ commands: [{ commandType: 1, scheduleActivityTaskCommandAttributes: attributes }] });
      await poll("Activity", {});
    },
    async relieve() {
      await until(async () => (await client.workflow.count(`TaskQueue = "${name}"`)).count, "it to be listed");
      const succession = { taskQueue: name, identity: NEXT, ownsServer: true };
      await relievePredecessors(client, { ...succession, onError: (error) => errors.push(error) });
    },
  };
}

const failedTasks = ({ history }) => history.events.filter((event) => event.workflowTaskFailedEventAttributes).length;

test("a workflow task that the dead worker had begun is given out again", async () => {
  const workflow = await workflowOf(DEAD);
  await workflow.relieve();
  expect(failedTasks(await workflow.nextTask())).toBe(1);
});

test("so is one that waits on the dead worker's sticky queue", async () => {
  const workflow = await workflowOf(DEAD);
  const workerTaskQueue = { name: `${DEAD}-${randomUUID()}`, kind: 2 };
  await workflow.complete({ stickyAttributes: { workerTaskQueue, scheduleToStartTimeout: HOUR } });
  // The server uses a sticky queue only if a worker has polled it of late.
  const polled = workflow.poll("Workflow", { taskQueue: workerTaskQueue });
  const pollers = () => workflow.service.describeTaskQueue({ namespace: "default", taskQueue: workerTaskQueue });
  await until(async () => (await pollers()).pollers.length);
  await workflow.handle.signal("first");
  const { taskToken } = await polled;
  await workflow.complete({ taskToken, stickyAttributes: { workerTaskQueue, scheduleToStartTimeout: HOUR } });
  await workflow.handle.signal("second");
  await workflow.relieve();
  expect(failedTasks(await workflow.nextTask())).toBe(1);
});

test.each([
  ["the new worker", NEXT],
  ["a worker outside the stack", "12@host"],
])("an activity of %s is left alone", async (_, identity) => {
  const workflow = await workflowOf(identity);
  await workflow.startActivity();
  await workflow.relieve();
  const { pendingActivities } = (await workflow.handle.describe()).raw;
  expect(pendingActivities).toMatchObject([{ attempt: 1, lastFailure: null }]);
  expect(workflow.errors).toEqual([]);
});
