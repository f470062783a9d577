import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { codeOf, messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import { dataConverterOf } from "../../core/host/encryption/codec.ts";
import { addedVariables } from "../../core/host/environment/sealed.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { openStore, type Store } from "../../core/host/store/index.ts";
import { compareWithHistory } from "../../core/host/takeover/restores.ts";
import {
  homeTaskQueue,
  namesTemporalServer,
  signalSession,
  temporalConfig,
  withStackAddress,
} from "../../core/host/temporal.ts";
import type { SignalName } from "../../core/protocol.ts";
import type { Session } from "../../core/session.ts";
import { ensureStack, stackStatus } from "../stack/index.ts";

/** Long enough for the stack to restart a crashed server. */
const PATIENCE_MS = 30_000;
/** DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE. */
const RETRIED_GRPC_CODES = new Set<unknown>([4, 8, 14]);

export interface ConnectOptions {
  /** Default: `process.env`. It names the home, the store and Temporal, and turns run with it. What it adds to `process.env` is sealed with each session. */
  env?: Environment;
  /** Where new sessions run. Default: `PERDURE_TASK_QUEUE`, else the local worker's queue. */
  taskQueue?: string;
}

/** `inherited` is the machine's own environment, which no session takes with it. */
export async function openBackend(
  { env = process.env, taskQueue }: ConnectOptions = {},
  inherited: Environment = process.env,
): Promise<Backend> {
  return new Backend(env, addedVariables(env, inherited), await openStore(env), taskQueue);
}

/** For a request that is in the store, but of which Temporal could not be told. */
export function notTaken(error: unknown, sessionId: string): UnavailableError {
  const cause = messageOf((error as Error).cause ?? error);
  return new UnavailableError(
    `Temporal did not take the request: ${cause}. Nothing is lost: run "perdure doctor", then "perdure attach ${sessionId}".`,
  );
}

/** All that a client needs: the store, and Temporal once something has to run. */
export class Backend {
  readonly env: Environment;
  /** The part of `env` that the program added. */
  readonly added: Record<string, string>;
  readonly home: string;
  /** @internal */
  readonly store: Store;
  readonly #taskQueue: string | undefined;
  readonly #clients = new Map<string | undefined, Promise<Client>>();
  #address: string | undefined;

  /** @internal */
  constructor(env: Environment, added: Record<string, string>, store: Store, taskQueue: string | undefined) {
    this.env = env;
    this.added = added;
    this.home = homeOf(env);
    this.store = store;
    this.#taskQueue = taskQueue || env.PERDURE_TASK_QUEUE || undefined;
  }

  /** The queue that new sessions go to. */
  get taskQueue(): string {
    return this.#taskQueue ?? homeTaskQueue(this.env);
  }

  get #namespace(): string {
    return this.env.TEMPORAL_NAMESPACE || "default";
  }

  /** Whether a queue's worker may be on another machine, where its workspaces and keys are. */
  isRemote(taskQueue: string): boolean {
    return namesTemporalServer(this.env) && taskQueue !== homeTaskQueue(this.env);
  }

  /** Starts the local stack if work on `taskQueue` needs it. @internal */
  async ready(taskQueue: string): Promise<void> {
    if (!this.isRemote(taskQueue)) this.#address = (await ensureStack(this.env)).temporalAddress;
  }

  /** Without a queue, nothing is started. @internal */
  async temporal(taskQueue?: string): Promise<Client> {
    if (taskQueue !== undefined) await this.ready(taskQueue);
    else if (!namesTemporalServer(this.env))
      this.#address = (await stackStatus(this.env)).temporalAddress ?? this.#address;
    const address = this.#address;
    if (!address && !namesTemporalServer(this.env))
      throw new UnavailableError('The local stack is not running. Start it with "perdure up".');
    const connect = async (): Promise<Client> => {
      const { Client, Connection } = await import("@temporalio/client");
      const { connectionOptions, namespace } = await temporalConfig(withStackAddress(this.env, address));
      // gRPC's own backoff grows to minutes, and would keep a long-lived client from a server that is back.
      const channelArgs = { "grpc.max_reconnect_backoff_ms": 1000 };
      const dataConverter = dataConverterOf(this.store.keyring);
      return new Client({
        connection: Connection.lazy({ ...connectionOptions, channelArgs }),
        namespace,
        dataConverter,
      });
    };
    const client = this.#clients.get(address) ?? connect();
    this.#clients.set(address, client);
    return client;
  }

  /** Homes that share a server share its workflow ids, and a signal must not reach another home's session. */
  async checkWorkflowId(id: string, taskQueue: string): Promise<void> {
    if (!namesTemporalServer(this.env)) return;
    const workflow = (await this.temporal()).workflow.getHandle(id);
    const other = await workflow.describe().catch(() => undefined);
    if (other?.status.name !== "RUNNING" || other.taskQueue === taskQueue) return;
    throw new UsageError(
      `Temporal runs a workflow ${id} on another task queue, ${other.taskQueue}. Use another id; "perdure fork ${id}" gives a session one.`,
    );
  }

  /** As `signalSession`, but it waits out a server that is restarting. */
  async signal(session: Session, signal: SignalName, options: { title?: string; input?: number } = {}): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    for (;;) {
      const client = await this.temporal(session.taskQueue);
      try {
        // A workflow that has ended is the only one to know what a restored store lacks, and the signal starts a new one.
        if (session.lastInput > 0 || session.parent) await compareWithHistory(this.store, client, session);
        await signalSession(client, session, signal, options);
        return;
      } catch (error) {
        const isPassing = RETRIED_GRPC_CODES.has(codeOf((error as Error).cause ?? error));
        if (!isPassing || Date.now() >= deadline) throw notTaken(error, session.id);
        await delay(250);
      }
    }
  }

  /** The session's page in Temporal's Web UI, if its address is known. */
  async uiUrl(sessionId: string): Promise<string | null> {
    const base = this.env.TEMPORAL_UI_URL || (await stackStatus(this.env)).uiUrl;
    return base
      ? `${base.replace(/\/$/, "")}/namespaces/${encodeURIComponent(this.#namespace)}/workflows/${sessionId}`
      : null;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#clients.values()].map(async (client) => (await client).connection.close()));
    await this.store.database.close();
  }
}
