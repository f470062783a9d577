// A walk foresees what a script will do. Two copies run side by side, and get different data for each unknown result.
// A call that both make alike is firm. Any other depends on a result that is not known yet.
import { LRUCache } from "lru-cache";
import { messageOf, UsageError } from "../../../core/errors.ts";
import { formatCount, oneLine } from "../../../core/text.ts";
import { failure, type Outcome } from "../../../core/tools.ts";
import { SandboxDied, Starved } from "../../../sandbox/engine.ts";
import { NOT_JOURNALED } from "../../../sandbox/cpython/protocol.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import { callEvent, resultEvent, summaryOf } from "../calls/describe.ts";
import { guard } from "../calls/gate.ts";
import { limitsOf, takePlace } from "../calls/limits.ts";
import { readNow } from "../calls/read-now.ts";
import { identityOf } from "../live/identity.ts";
import type { LiveScript } from "../live/live-script.ts";
import type { Tool } from "../tool.ts";
import { type NotedCall, type RemoteRead, Walker, type WalkScope } from "./walker.ts";

const MAX_CALLS = 10_000;
const MAX_SECONDS = 60;
const MAX_BYTES = 64 * 1024 * 1024;
/** Counts reads and timers too, so that a loop which only polls ends as well. */
const MAX_STEPS = 50_000;
const REMOTE_READS_AT_ONCE = 16;

interface WalkOptions extends WalkScope {
  /** Whether firm remote reads that need no approval are really made. */
  readsRemotely: boolean;
  /** Lets a copy stop as soon as it has shown what the caller wants to know. */
  isEnough?(live: LiveScript, noted: NotedCall[]): boolean;
}

export interface Walk {
  /** As the first copy made them. */
  calls: (NotedCall & { firm: boolean })[];
  /** Both copies as they ended. Their machines are gone. */
  copies: { live: LiveScript; noted: NotedCall[] }[];
  /** Why the first copy did not reach the script's end. */
  incomplete?: string;
}

/** Drives one copy within the limits. */
class Course {
  readonly walker: Walker;
  limit: string | undefined;
  readonly #options: WalkOptions;
  #steps = 0;
  #calls = 0;
  #bytes = 0;
  #counted = 0;
  #isEnough = false;

  constructor(walker: Walker, options: WalkOptions) {
    this.walker = walker;
    this.#options = options;
  }

  get hasStopped(): boolean {
    return this.limit !== undefined || this.#isEnough;
  }

  async run(): Promise<void> {
    const { walker } = this;
    while (!this.hasStopped && (await walker.advance())) {
      const hasNoted = this.#counted < walker.noted.length;
      for (const { entry, args, preview = "" } of walker.noted.slice(this.#counted)) {
        this.#counted++;
        if (entry) this.#steps -= 2;
        else this.#bytes += JSON.stringify(args).length + preview.length;
        if (!entry && ++this.#calls > MAX_CALLS) this.limit = `it makes more than ${formatCount(MAX_CALLS)} calls`;
        else if (this.#bytes > MAX_BYTES) this.limit = `its calls hold more than ${MAX_BYTES / 2 ** 20} MB`;
        if (this.limit) return void walker.noted.splice(this.#counted - 1);
      }
      if (++this.#steps > MAX_STEPS) this.limit = `it waits more than ${formatCount(MAX_STEPS)} times`;
      if (hasNoted) this.#isEnough = this.#options.isEnough?.(walker.live, walker.noted) ?? false;
    }
  }
}

async function readRemotely(options: WalkOptions, { call, admitted }: RemoteRead): Promise<Outcome | undefined> {
  const { step, toolbox, signal } = options;
  const { tool, args } = admitted;
  if (!("run" in tool)) return undefined;
  const place = await takePlace(step.store, limitsOf(toolbox, tool, args), { signal });
  if (!("leave" in place)) return undefined;
  try {
    return await makeRead(options, { call, admitted }, tool);
  } finally {
    await place.leave();
  }
}

async function makeRead(
  options: WalkOptions,
  { call, admitted }: RemoteRead,
  tool: Tool,
): Promise<Outcome | undefined> {
  const { step, toolbox, scriptId, signal } = options;
  const { args } = admitted;
  const label = {
    id: `${scriptId}.walk-${step.number}-${step.changes.events.length}`,
    parent: scriptId,
    name: call.name,
  };
  const named = { ...label, summary: summaryOf(call.name, tool, args) };
  const since = Date.now();
  step.emit({ ...callEvent(named, args), walk: true });
  const outcome =
    (await guard(toolbox, label.id, call, admitted)) ??
    (await readNow({ store: step.store, context: toolbox.context, signal }, label.id, tool, args));
  const unanswered = failure("TransientError", "The walk got no answer.");
  step.emit({ ...resultEvent(named, outcome ?? unanswered, since), walk: true });
  toolbox.context.log.info({ call: named.summary, ok: outcome?.ok ?? false }, "A walk made a remote read");
  return outcome;
}

/** By the call's key. Timers do not wait in a walk, so without this a loop that polls would flood its service. */
type Answers = LRUCache<string, { outcome: Outcome | undefined }, RemoteRead>;

function answersOf(options: WalkOptions): Answers {
  return new LRUCache({
    maxSize: MAX_BYTES,
    sizeCalculation: (answer) => JSON.stringify(answer).length,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context }) => ({ outcome: await readRemotely(options, context) }),
  });
}

/** Makes each read that both copies wait for, once. False if neither waits for any. */
async function settleRemoteReads(options: WalkOptions, courses: Course[], answers: Answers): Promise<boolean> {
  const waiting = courses.filter((course) => !course.hasStopped).map(({ walker }) => walker);
  const [first, second] = waiting;
  const firm = [...(first?.remoteReads ?? [])].filter(([id]) => options.readsRemotely && second?.remoteReads.has(id));
  await Promise.all(
    firm.slice(0, REMOTE_READS_AT_ONCE).map(async ([id, read]): Promise<void> => {
      const { outcome } = await answers.forceFetch(read.call.key, { context: read });
      for (const walker of waiting) walker.settleRemoteRead(id, outcome);
    }),
  );
  if (firm.length > 0) return true;
  const others = waiting.flatMap((walker) => [...walker.remoteReads.keys()].map((id) => ({ walker, id })));
  for (const { walker, id } of others) walker.settleRemoteRead(id, undefined);
  return others.length > 0;
}

function endOf({ limit, hasStopped, walker: { live } }: Course): string | undefined {
  if (!hasStopped && live.end?.ok && live.end.next) return "it goes on to another lap, with continue_with";
  if (hasStopped || live.end?.ok) return limit;
  if (!live.end) return "it waits for something that never comes";
  const { name, message, line } = live.end.error;
  return `it failed${line ? ` at line ${line}` : ""} with ${name}: ${oneLine(message, 300)}`;
}

/** A walk that fails, or reaches a limit, gives what it has. It throws only what a retry can get past. */
export async function walk(options: WalkOptions): Promise<Walk> {
  if (options.language === "cpython")
    throw new UsageError(
      `${NOT_JOURNALED}, so it cannot be tried out, and has no plan. Run it: each call asks by itself.`,
    );
  const timeUp = AbortSignal.timeout(MAX_SECONDS * 1000);
  const signal = AbortSignal.any([options.signal, timeUp]);
  const scope = { ...options, signal };
  const courses: Course[] = [];
  const answers = answersOf(scope);
  const dispose = (): void => courses.forEach(({ walker }) => walker.live.dispose());
  signal.addEventListener("abort", dispose);
  let broken: string | undefined;
  try {
    for (const variant of [0, 1] as const) courses.push(new Course(await Walker.start(scope, variant), scope));
    do await Promise.all(courses.map((course) => course.run()));
    while (await settleRemoteReads(scope, courses, answers));
  } catch (error) {
    options.signal.throwIfAborted();
    // A death of the shared process is for the real script to notice, and to recover from.
    const isDeath = error instanceof SandboxDied && !error.outOfMemory && !(error instanceof Starved);
    if (!timeUp.aborted && (isDeath || isWorkerFault(error))) throw error;
    broken = timeUp.aborted ? `it took more than ${MAX_SECONDS} s` : messageOf(error);
  } finally {
    signal.removeEventListener("abort", dispose);
    dispose();
  }
  const copies = courses.map(({ walker: { live, noted } }) => ({ live, noted }));
  const alike = new Set(copies[1]?.noted.map(identityOf));
  const calls = copies[0]?.noted.map((call) => ({ ...call, firm: alike.has(identityOf(call)) })) ?? [];
  return { calls, copies, incomplete: broken ?? endOf(courses[0]!) };
}
