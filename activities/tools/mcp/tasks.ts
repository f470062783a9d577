import { type Client, type ElicitResult, ProtocolError, type RequestOptions } from "@modelcontextprotocol/client";
import type { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { z } from "zod";

// A task is a call that goes on at the server, under an id by which its result can be asked for later. Revision
// 2025-11-25 has tasks built in, and 2026-07-28 has them as an extension with other requests.

export const anyResult = z.looseObject({});
export type AnyResult = z.output<typeof anyResult>;

const taskState = z.object({
  status: z.string(),
  statusMessage: z.string().optional().catch(undefined),
  pollInterval: z.number().optional().catch(undefined),
});

/** What following a task needs of its connection. */
interface Follower {
  options: RequestOptions;
  /** Makes a request until it is answered, through faults that may pass. An answer restarts the call's time limit. */
  retrying<Result>(request: () => Promise<Result>): Promise<Result>;
  /** Waits between two polls, for about as long as the server asks. */
  rest(milliseconds: number | undefined): Promise<void>;
  /** Puts the task's questions to the user. */
  answer(questions: Record<string, unknown>): Promise<Record<string, ElicitResult>>;
}

export interface Tasks {
  /** Waits for the tool's result. A task that failed or was cancelled gives a result with `isError`. */
  follow(id: string, follower: Follower): Promise<AnyResult>;
  /** Cancels the task, unless it has completed: then this gives its result. */
  cancel(id: string, options: RequestOptions): Promise<AnyResult | undefined>;
}

function failed(error: { message: string; code?: number }): AnyResult {
  return { isError: true, content: [{ type: "text", text: JSON.stringify(error) }] };
}

function cancelled(reason = "it gave no reason"): AnyResult {
  return failed({ message: `The MCP server cancelled the task, which may have taken effect in part: ${reason}` });
}

export function builtInTasks(client: Client): Tasks {
  const stateOf = (taskId: string, options: RequestOptions): Promise<z.output<typeof taskState>> =>
    client.request({ method: "tasks/get", params: { taskId } }, taskState, options);
  const resultOf = (taskId: string, options: RequestOptions): Promise<AnyResult> =>
    client.request({ method: "tasks/result", params: { taskId } }, anyResult, options);
  return {
    async follow(id, { options, retrying, rest }): Promise<AnyResult> {
      // The open request for the result carries the task's questions, and ends the wait as soon as the task ends.
      let open: Promise<AnyResult | undefined> | undefined;
      for (;;) {
        const { status, statusMessage, pollInterval } = await retrying(() => stateOf(id, options));
        if (status === "cancelled") return cancelled(statusMessage);
        if (status === "completed") return retrying(() => resultOf(id, options));
        if (status === "failed") {
          const result = await retrying(() => resultOf(id, options)).catch((error: unknown) => {
            if (!(error instanceof ProtocolError)) throw error;
            return failed({ message: statusMessage ?? error.message, code: error.code });
          });
          return { ...result, isError: true };
        }
        const paused = rest(pollInterval);
        open ??= resultOf(id, options).catch(() => void (open = undefined));
        const result = await Promise.race([open, paused]);
        if (result) return result;
        await paused;
      }
    },
    async cancel(id, options): Promise<AnyResult | undefined> {
      try {
        await client.request({ method: "tasks/cancel", params: { taskId: id } }, anyResult, options);
        return undefined;
      } catch (error) {
        const { status } = await stateOf(id, options);
        if (status === "completed") return resultOf(id, options);
        if (status !== "failed" && status !== "cancelled") throw error;
        return undefined;
      }
    },
  };
}

export function extensionTasks(extension: TasksClientExtension): Tasks {
  return {
    async follow(id, { options, retrying, rest, answer }): Promise<AnyResult> {
      const answered = new Set<string>();
      for (;;) {
        const task = await retrying(() => extension.get(id, options));
        if (task.status === "completed") return task.result;
        if (task.status === "failed") return failed({ message: task.error.message, code: task.error.code });
        if (task.status === "cancelled") return cancelled(task.statusMessage);
        // A server may go on listing a question for a while after it has the answer.
        const asked = Object.entries(task.status === "input_required" ? task.inputRequests : {});
        const fresh = asked.filter(([key]) => !answered.has(key));
        if (fresh.length === 0) await rest(task.pollIntervalMs);
        else {
          const answers = await answer(Object.fromEntries(fresh));
          await retrying(() => extension.update(id, answers, options));
          for (const [key] of fresh) answered.add(key);
        }
      }
    },
    async cancel(id, options): Promise<AnyResult | undefined> {
      const task = await extension.get(id, options);
      if (task.status === "completed") return task.result;
      await extension.cancel(id, options);
      return undefined;
    },
  };
}
