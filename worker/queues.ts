import type { Environment } from "../core/host/paths.ts";
import { openStore } from "../core/host/store/index.ts";
import type { ProgramQueues } from "../core/host/store/queues.ts";
import { homeTaskQueue } from "../core/host/temporal.ts";

/** Each queue that a worker serves costs it a thread. */
const MAX_EARLIER_QUEUES = 8;
const QUEUE_OF_A_HOME = /^perdure-[0-9a-f]{10}-(.+)$/;

/** The queues of the program `name`. Its first worker chooses them, and the store tells every later one. */
export async function queuesOfProgram(env: Environment, name: string): Promise<ProgramQueues> {
  const { queues, sessions, database } = await openStore(env);
  try {
    const known = await queues.get(name);
    if (known) return known;
    const used = new Set((await sessions.list()).map(({ taskQueue }) => taskQueue));
    const earlier = [...used].filter((queue) => QUEUE_OF_A_HOME.exec(queue)?.[1] === name).slice(0, MAX_EARLIER_QUEUES);
    const own = `${homeTaskQueue(env)}-${name}`;
    return await queues.propose(name, { current: used.has(own) ? own : (earlier[0] ?? own), earlier });
  } finally {
    await database.close();
  }
}
