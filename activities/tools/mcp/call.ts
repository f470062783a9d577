import type { CallToolResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Json, JsonObject } from "../../../core/json.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { type CallContext, type Tool, OutcomeUnknown, ToolError, TransientError } from "../../engine/tool.ts";
import type { Connection, TaskHandle } from "./connection.ts";
import type { ListedTool } from "./listing.ts";
import type { Pool } from "./pool.ts";
import { errorText, serverError, toolValue } from "./results.ts";

const CANCEL_TIMEOUT_MS = 10_000;

/** The claim's note, once the server has made a task of the call. */
const taskNote: z.ZodType<TaskHandle> = z.object({
  taskId: z.string(),
  session: z.object({ id: z.string(), protocolVersion: z.string() }).optional(),
});

interface Target {
  pool: Pool;
  name: string;
  settings: McpServer;
  listed: ListedTool;
  safeToRepeat: boolean;
}

function outcomeUnknown({ callId }: CallContext, what: string): ToolError {
  const message = `call ${callId} ${what}. It may or may not have taken effect, and was not repeated; check before you call it again.`;
  return new OutcomeUnknown(message);
}

/** How a server's tool runs and is cancelled. A retry follows the task that an earlier attempt started, if there is one. */
export function callBehaviour({ pool, name, settings, listed, safeToRepeat }: Target): Pick<Tool, "run" | "interrupt"> {
  const connected = <T>(call: CallContext, work: (connection: Connection) => Promise<T>): Promise<T> =>
    pool.run(name, settings, call, work);
  const valueOf = (result: CallToolResult, call: CallContext): Promise<Json> =>
    toolValue(result, listed.outputSchema !== undefined, call);

  async function follow(task: TaskHandle, call: CallContext): Promise<CallToolResult> {
    try {
      return await connected(call, (connection) => connection.followTask(task, call));
    } catch (error) {
      if (error instanceof TransientError) throw new TransientError(error.message, { beforeEffect: false });
      if (!(error instanceof ToolError)) throw error;
      const lost = `lost its task ${task.taskId} (${error.message})`;
      if (!safeToRepeat) throw outcomeUnknown(call, lost);
      await call.claim.update(null);
      throw new TransientError(`The call ${lost}.`, { beforeEffect: false });
    }
  }

  async function start(args: JsonObject, call: CallContext): Promise<CallToolResult> {
    if (call.recovering && !safeToRepeat) throw outcomeUnknown(call, "was interrupted");
    const answer = await connected(call, (connection) => connection.callTool(listed, args, call));
    if ("result" in answer) return answer.result;
    await call.claim.update(answer.task);
    return follow(answer.task, call);
  }

  return {
    async run(args, call): Promise<Json> {
      const task = taskNote.safeParse(call.claim.note).data;
      const result = await (task ? follow(task, call) : start(args, call));
      if (result.isError) throw serverError(errorText(result));
      return valueOf(result, call);
    },
    async interrupt(_args, context): Promise<{ value: Json } | undefined> {
      const task = taskNote.safeParse(context.claim.note).data;
      if (!task) return undefined;
      const call = { ...context, signal: AbortSignal.timeout(CANCEL_TIMEOUT_MS), ask: async () => undefined };
      const result = await connected(call, (connection) => connection.cancelTask(task, call));
      return result && !result.isError ? { value: await valueOf(result, call) } : undefined;
    },
  };
}
