// In a rolling deploy the workers of a queue have different tools. Each tells the store of its own, so that the others
// can tell a tool that is worth waiting for from one that does not exist.
import { randomUUID } from "node:crypto";
import { blankSession } from "../activities/commands/index.ts";
import type { Services } from "../activities/engine/step/services.ts";
import type { Logger } from "../core/host/logger.ts";
import { homeOf } from "../core/host/paths.ts";
import type { Store } from "../core/host/store/index.ts";
import type { WorkerEntry } from "../core/host/store/workers.ts";
import { settingsSchema } from "../core/settings/index.ts";

const RENEW_MS = 10_000;
/** A worker that has been silent for longer no longer runs. */
const ALIVE_MS = 30_000;
/** A newer worker that has stopped is expected back for this long. An older one is not: its tools were removed. */
const AWAITED_MS = 3_600_000;

/** The tools that a worker has whatever the session: the built-in ones, its program's and those of its home's extensions. */
export async function toolsOfWorker(services: Services): Promise<string[]> {
  const unstored = { workspace: homeOf(services.env), settings: settingsSchema.parse({}) };
  const session = await blankSession(services, ".worker", unstored);
  const { tools, missing } = await services.toolboxes.inspect(session, unstored);
  return [...tools.keys(), ...missing.filter(({ broken }) => !broken).map(({ name }) => name)];
}

export class Presence {
  readonly #store: Store;
  readonly #log: Logger;
  readonly #own: Omit<WorkerEntry, "seenAt">;
  #timer: NodeJS.Timeout | undefined;
  #renewed: Promise<void> = Promise.resolve();

  constructor(store: Store, queue: string, log: Logger) {
    this.#store = store;
    this.#log = log;
    this.#own = { id: randomUUID(), queue, startedAt: Date.now(), tools: [] };
  }

  async announce(tools: string[]): Promise<void> {
    this.#own.tools = tools;
    await this.#write(Date.now());
    const renew = (): Promise<void> =>
      this.#write(Date.now()).catch((error: unknown) =>
        this.#log.debug({ err: error }, "Cannot renew the worker's entry"),
      );
    this.#timer = setInterval(() => (this.#renewed = this.#renewed.then(renew)), RENEW_MS).unref();
  }

  async toolsElsewhere(): Promise<string[]> {
    if (!this.#timer) return [];
    const { queue, startedAt, tools } = this.#own;
    const counts = (other: WorkerEntry): boolean =>
      Date.now() - other.seenAt < (other.startedAt > startedAt ? AWAITED_MS : ALIVE_MS);
    const theirs = (await this.#store.workers.of(queue)).filter(counts).flatMap((other) => other.tools);
    const own = new Set(tools);
    return [...new Set(theirs)].filter((name) => !own.has(name));
  }

  /** Leaves the entry as that of a worker which has stopped. */
  async close(): Promise<void> {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    await this.#renewed;
    await this.#write(Date.now() - ALIVE_MS);
  }

  #write(seenAt: number): Promise<void> {
    return this.#store.workers.announce({ ...this.#own, seenAt }, Date.now() - AWAITED_MS);
  }
}
