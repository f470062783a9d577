import type { SessionEvent } from "../../core/events.ts";
import type { SessionState } from "../../core/session.ts";
import { addUsage, NO_USAGE, totalTokens, type Usage } from "../../core/usage.ts";
import type { TurnResult } from "../index.ts";
import { countMatched, type MadeCall, matchesAnswer, matchesArguments, matchesTool } from "./matching.ts";
import type { Task } from "./tasks.ts";

/** The verdicts on one task. */
export interface TaskRow {
  id: string;
  prompt: string;
  sessionId: string;
  state: SessionState;
  /** Why the turn did not complete. */
  problem: string | null;
  /** The share of the gold calls that were made. */
  toolCorrectness: number;
  /** The share of the gold calls with `args` that were made with them. Null if none has `args`. */
  argumentCorrectness: number | null;
  /** The turn completed, and its text holds the gold answer. */
  completed: boolean;
  /** All three verdicts are perfect. */
  passed: boolean;
  expected: Pick<Task, "calls" | "answer">;
  calls: MadeCall[];
  /** Calls that no gold call stands for. */
  extraCalls: number;
  text: string;
  faultsInjected: number;
  faultsRecovered: number;
  /** `provider/model`, or null if none replied. */
  model: string | null;
  usage: Usage;
  durationMs: number;
}

export interface Scorecard {
  tasks: number;
  toolCorrectness: number;
  argumentCorrectness: number;
  taskCompletion: number;
  faultsInjected: number;
  faultsRecovered: number;
  extraCalls: number;
  averageSteps: number;
  tokens: number;
  /** US dollars, or null when some price is unknown. */
  cost: number | null;
  model: string | null;
  /** From the first task's start to the last one's end. */
  durationMs: number;
  finishedAt: string;
  /** Where the tasks ran. Format 1 did not record it. */
  workspace?: string;
  rows: TaskRow[];
}

/** A call that ends with one of these never got its answer from the tool. */
const UNRECOVERED = new Set(["Cancelled", "Interrupted", "TransientError", "OutcomeUnknown"]);

/** `events` are those of the session and of its subagents. */
export function scoreTask(task: Task, result: TurnResult, events: SessionEvent[], durationMs: number): TaskRow {
  const started = events.filter((event) => event.type === "tool_call").filter(({ reused, walk }) => !reused && !walk);
  const asCall = ({ name, arguments: args }: (typeof started)[number]): MadeCall => ({ tool: name, args });
  // A script is how calls are made, so it counts as one only where the gold asks for it.
  const calls = started
    .filter((event) => !event.script || task.calls.some((gold) => matchesTool(gold, asCall(event))))
    .map(asCall);
  const matched = countMatched(task.calls, calls, matchesTool);
  const toolCorrectness = task.calls.length > 0 ? matched / task.calls.length : Number(calls.length === 0);
  const withArgs = task.calls.filter(({ args }) => args);
  const argumentCorrectness =
    withArgs.length > 0 ? countMatched(withArgs, calls, matchesArguments) / withArgs.length : null;
  const completed = result.state === "completed" && matchesAnswer(task.answer, result.text);

  const faults = events.filter((event) => event.type === "retry").filter(({ kind }) => kind === "injected");
  const replies = events.filter((event) => event.type === "provider_metadata");
  const results = events.filter((event) => event.type === "tool_result");
  const recovered = faults.filter(({ id, target }) =>
    target === "model"
      ? replies.some((reply) => reply.id === id)
      : results.some((end) => end.id === id && !UNRECOVERED.has(end.error?.name ?? "")),
  );
  const waitsFor = result.pending[0] && `It waited for a person, on ${result.pending[0].tool}. --yes approves calls.`;
  return {
    id: task.id,
    prompt: task.prompt,
    sessionId: result.sessionId,
    state: result.state,
    problem: result.error?.message ?? waitsFor ?? result.reason,
    toolCorrectness,
    argumentCorrectness,
    completed,
    passed: completed && toolCorrectness === 1 && (argumentCorrectness ?? 1) === 1,
    expected: { calls: task.calls, answer: task.answer },
    calls,
    extraCalls: calls.length - matched,
    text: result.text,
    faultsInjected: faults.length,
    faultsRecovered: recovered.length,
    model: replies[0] ? `${replies[0].provider}/${replies[0].model}` : null,
    usage: result.usage,
    durationMs,
  };
}

export function summarize(rows: TaskRow[], durationMs: number): Scorecard {
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  const mean = (values: number[]): number => (values.length > 0 ? sum(values) / values.length : 1);
  const usage = rows.map((row) => row.usage).reduce(addUsage, NO_USAGE);
  return {
    tasks: rows.length,
    toolCorrectness: mean(rows.map((row) => row.toolCorrectness)),
    argumentCorrectness: mean(rows.flatMap((row) => row.argumentCorrectness ?? [])),
    taskCompletion: mean(rows.map((row) => Number(row.completed))),
    faultsInjected: sum(rows.map((row) => row.faultsInjected)),
    faultsRecovered: sum(rows.map((row) => row.faultsRecovered)),
    extraCalls: sum(rows.map((row) => row.extraCalls)),
    averageSteps: usage.steps / rows.length,
    tokens: totalTokens(usage),
    cost: usage.cost,
    model: rows.find((row) => row.model)?.model ?? null,
    durationMs,
    finishedAt: new Date().toISOString(),
    rows,
  };
}
