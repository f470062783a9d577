import { randomBytes } from "node:crypto";
import { UsageError } from "../../core/errors.ts";
import type { SessionEvent } from "../../core/events.ts";
import { SCORECARD_PREFIX } from "../../core/session.ts";
import type { Perdure, SettingsOptions } from "../index.ts";
import { saveScorecard } from "./latest.ts";
import { type Scorecard, scoreTask, summarize, type TaskRow } from "./scorecard.ts";
import type { Task } from "./tasks.ts";

export interface EvalProgress {
  done: number;
  total: number;
  /** The task that has just ended. */
  row: TaskRow;
}

export interface EvalOptions extends SettingsOptions {
  /** How many tasks run at once. Default: 4. */
  concurrency?: number;
  /** Approves all that policy does not deny. Without it, a task that waits for a person fails. */
  yes?: boolean;
  /** Cancels the tasks that are running, and rejects. */
  signal?: AbortSignal;
  onProgress?(progress: EvalProgress): void;
}

interface Comparison {
  scripts: Scorecard;
  direct: Scorecard;
}

/** Runs each task as a session of its own, which gets the prompt alone. Keeps the scorecard as the home's latest. */
export async function runEval(perdure: Perdure, tasks: Task[], options: EvalOptions = {}): Promise<Scorecard> {
  const scorecard = await runTasks(perdure, tasks, options);
  saveScorecard(perdure.home, scorecard);
  return scorecard;
}

/** Runs the tasks with scripts on, then off. Bundled tasks get no faults unless `options` ask for them. */
export async function compareEval(perdure: Perdure, tasks: Task[], options: EvalOptions = {}): Promise<Comparison> {
  const calm = tasks.map((task): Task => ({ ...task, settings: { ...task.settings, inject_faults: undefined } }));
  const side = (scripts: boolean, before: number): EvalOptions => ({
    ...options,
    settings: { ...options.settings, scripts },
    onProgress: ({ done, total, row }) => options.onProgress?.({ done: before + done, total: 2 * total, row }),
  });
  return {
    scripts: await runEval(perdure, calm, side(true, 0)),
    direct: await runTasks(perdure, calm, side(false, tasks.length)),
  };
}

async function runTasks(perdure: Perdure, tasks: Task[], options: EvalOptions): Promise<Scorecard> {
  if (tasks.length === 0) throw new UsageError("There are no tasks to run. Give at least one.");
  const { concurrency = 4, onProgress, confirmTrust, yes, signal, ...shared } = options;
  // This also starts the stack and asks about trust, once and before the clock runs.
  const tools = await toolsFor(perdure, tasks, { ...shared, confirmTrust });
  const startedAt = Date.now();
  const rows: TaskRow[] = [];
  const queue = tasks.entries();
  const failures: unknown[] = [];
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, task] of queue) {
      if (failures.length > 0) return;
      const defaults = JSON.parse(JSON.stringify(task.settings ?? {})) as Task["settings"];
      const row = await runTask(perdure, task, {
        ...shared,
        yes,
        signal,
        settings: { ...defaults, ...shared.settings, ...tools },
      });
      rows[index] = row;
      onProgress?.({ done: ++done, total: tasks.length, row });
    }
  };
  const workers = Array.from({ length: Math.max(1, Math.min(concurrency, tasks.length)) }, work);
  await Promise.all(workers.map((worker) => worker.catch((error: unknown) => failures.push(error))));
  options.signal?.throwIfAborted();
  if (failures.length > 0) throw failures[0];
  return { ...summarize(rows, Date.now() - startedAt), workspace: (await perdure.outlook(shared)).workspace };
}

/** Adds the optional tools that any task expects to those that are on, so that every task has the same choice. */
async function toolsFor(perdure: Perdure, tasks: Task[], options: SettingsOptions): Promise<{ tools?: string[] }> {
  const { tools, missing } = await perdure.tools(options);
  const expected = new Set(tasks.flatMap((task) => task.calls.map(({ tool }) => tool)));
  const wanted = missing.filter(({ name, optional }) => optional && expected.has(name));
  const builtIn = tools.filter(({ source }) => source === "built-in");
  return expected.size > 0 ? { tools: [...builtIn, ...wanted].map(({ name }) => name) } : {};
}

async function runTask(perdure: Perdure, task: Task, options: EvalOptions): Promise<TaskRow> {
  const startedAt = Date.now();
  const result = await perdure.run(task.prompt, { ...options, id: SCORECARD_PREFIX + randomBytes(6).toString("hex") });
  const durationMs = Date.now() - startedAt;
  const events = await eventsUnder(perdure, result.sessionId);
  if (result.state === "waiting") await perdure.cancel(result.sessionId);
  return scoreTask(task, result, events, durationMs);
}

async function eventsUnder(perdure: Perdure, sessionId: string): Promise<SessionEvent[]> {
  let events: SessionEvent[] = [];
  for await (const event of perdure.events(sessionId)) {
    events.push(event);
    if (event.type === "tool_call" && event.subagent)
      events = events.concat(await eventsUnder(perdure, event.subagent));
  }
  return events;
}
