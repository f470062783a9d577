import { Client } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { RunningWork } from "../activities/engine/running-work.ts";
import { createActivities } from "../activities/index.ts";
import { IdleScripts } from "../activities/engine/live/idle-scripts.ts";
import type { Services } from "../activities/engine/step/services.ts";
import { Toolboxes } from "../activities/engine/toolbox/toolboxes.ts";
import type { ToolSource } from "../activities/engine/tool.ts";
import { wakeInTemporal } from "../activities/jobs/apply-patch.ts";
import { createRepairSource } from "../activities/jobs/repair-tools.ts";
import { createProvider } from "../activities/providers/index.ts";
import { createTracer } from "../activities/reports/traces/index.ts";
import { webhookHooks } from "../activities/reports/webhook.ts";
import { rewindHooks } from "../activities/rewind/effects.ts";
import { RestoreWatch } from "../activities/takeover/restore-watch.ts";
import { messageOf, UnavailableError } from "../core/errors.ts";
import { dataConverterOf } from "../core/host/encryption/codec.ts";
import { deleteNotedHistories } from "../core/host/history/workflow-histories.ts";
import type { Logger } from "../core/host/logger.ts";
import { builtFile, type Environment, homeOf } from "../core/host/paths.ts";
import { openStore } from "../core/host/store/index.ts";
import { homeTaskQueue, temporalConfig } from "../core/host/temporal.ts";
import type { Session } from "../core/session.ts";
import { createSandbox } from "../sandbox/index.ts";
import { cleanEnvironments } from "./environments.ts";
import { heartbeatTimeoutFor } from "./heartbeats.ts";
import { relievePredecessors, stackIdentity } from "./predecessors.ts";
import { Presence, toolsOfWorker } from "./presence.ts";
import { installRuntime } from "./runtime.ts";
import { createSources } from "./sources.ts";

/** Most activities only wait, on a command or a provider, so many can run at once. */
const DEFAULT_CONCURRENCY = 2000;
/** How long a shutdown waits for calls in flight. Those that are left are taken up by the next worker. */
const DRAIN_MS = 5000;
const HEALTH_DEADLINE_MS = 2000;

interface ServeOptions {
  env: Environment;
  taskQueue: string;
  /** Queues on which it also serves sessions. */
  otherQueues?: string[];
  log: Logger;
  concurrency?: number;
  drainMs?: number;
  /** `host:port` for Prometheus. */
  metricsAddress?: string;
  /** Set for the local stack's worker, whose predecessors have all ended. */
  stack?: { ownsServer: boolean };
  sources?: ToolSource[];
  reached?: Services["reached"];
  callsBeforeSharing?: number;
}

export interface RunningWorker {
  /** Settles once the worker has stopped and closed all that it opened. */
  stopped: Promise<void>;
  /** What keeps it from working, if anything does. */
  problem(): Promise<string | undefined>;
  stop(): Promise<void>;
}

export async function serveQueue(options: ServeOptions): Promise<RunningWorker> {
  const { env, taskQueue, log, stack, reached } = options;
  installRuntime(log, options.metricsAddress);
  const { connectionOptions, namespace } = await temporalConfig(env);
  const store = await openStore(env);
  const dataConverter = dataConverterOf(store.keyring);
  const connection = await NativeConnection.connect(connectionOptions).catch(async (error: unknown) => {
    await store.database.close();
    throw new UnavailableError(
      `Cannot reach Temporal at ${connectionOptions.address ?? "localhost:7233"}: ${messageOf(error)}. Run "perdure doctor".`,
    );
  });

  const client = new Client({ connection, namespace, dataConverter });
  const identity = stack && stackIdentity(process.pid);
  const onError = (error: unknown): void => log.debug({ err: error }, "An earlier worker's task is left to time out");
  const relieved = identity && relievePredecessors(client, { ...stack, taskQueue, identity, onError });

  const sandbox = createSandbox();
  const runningWork = new RunningWork();
  const repairs = createRepairSource(() => services, wakeInTemporal);
  const sources = [repairs, ...createSources(store, (session) => toolboxes.of(session)), ...(options.sources ?? [])];
  const presence = new Presence(store, taskQueue, log);
  const toolboxes: Toolboxes = new Toolboxes({
    store,
    env,
    log,
    sources,
    toolsElsewhere: () => presence.toolsElsewhere(),
  });
  const tracer = createTracer({ store, toolboxes, env, log, taskQueue });
  const environments = cleanEnvironments(store, homeOf(env), log);
  const committed = (session: Session): void => {
    tracer.committed(session);
    environments.committed(session);
  };
  const services: Services = {
    store,
    sandbox,
    toolboxes,
    runningWork,
    idleScripts: new IdleScripts(),
    hooks: [rewindHooks(homeOf(env)), webhookHooks(store)],
    createProvider,
    env,
    log,
    committed,
    reached,
    callsBeforeSharing: options.callsBeforeSharing,
  };
  const restores = new RestoreWatch(services, client);
  const activities = createActivities(services, restores, heartbeatTimeoutFor(connectionOptions, env));
  const createWorker = (queue: string): Promise<Worker> =>
    Worker.create({
      connection,
      namespace,
      dataConverter,
      ...(identity && { identity }),
      taskQueue: queue,
      workflowBundle: { codePath: builtFile("workflow-bundle.js") },
      activities,
      maxConcurrentActivityTaskExecutions: options.concurrency ?? DEFAULT_CONCURRENCY,
      maxCachedWorkflows: 300,
      // The SDK's 5 s limit on workflow code, which its types leave out, aborts a worker that wakes from a freeze or sleep.
      ...({ isolateExecutionTimeout: "20 days" } as object),
      // Decides how soon another worker takes a workflow over after a kill.
      stickyQueueScheduleToStartTimeout: "2 seconds",
      // Activities space their own heartbeats, so the SDK must not hold them back.
      maxHeartbeatThrottleInterval: "500 milliseconds",
      shutdownGraceTime: options.drainMs ?? DRAIN_MS,
    });
  // A home's own queue has no workers with other tools.
  if (taskQueue !== homeTaskQueue(env)) await presence.announce(await toolsOfWorker(services));
  await restores.start();
  const workers = await Promise.all([...new Set([taskQueue, ...(options.otherQueues ?? [])])].map(createWorker));
  sandbox.warm();
  await relieved;
  deleteNotedHistories(homeOf(env), () => client).catch((error: unknown) =>
    log.warn({ err: error }, "Temporal still has the histories of deleted sessions"),
  );

  const isPolling = (worker: Worker): boolean => worker.getState() === "RUNNING";
  const shutDown = (): void => workers.filter(isPolling).forEach((worker) => worker.shutdown());
  const runs = workers.map((worker) => worker.run());
  const stopped = Promise.race(runs).finally(async (): Promise<void> => {
    shutDown();
    await Promise.allSettled(runs);
    await runningWork.close(options.drainMs ?? DRAIN_MS);
    await Promise.allSettled([
      presence.close(),
      tracer.close(),
      environments.close(),
      toolboxes.close(),
      sandbox.close(),
      connection.close(),
    ]);
    await store.database.close();
  });
  return {
    stopped,
    async problem(): Promise<string | undefined> {
      if (!workers.every(isPolling)) return "draining";
      const ping = (): Promise<unknown> => connection.workflowService.getSystemInfo({});
      if (!(await connection.withDeadline(Date.now() + HEALTH_DEADLINE_MS, ping).catch(() => false)))
        return "Temporal does not answer";
      return (await store.database.rows("SELECT 1").catch(() => false)) ? undefined : "the store does not answer";
    },
    stop(): Promise<void> {
      shutDown();
      return stopped;
    },
  };
}
