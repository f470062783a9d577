import { SdkError, type ServerContext } from "@modelcontextprotocol/server";
import type { McpCaller } from "./caller.ts";
import type { Connection } from "./connection.ts";

/** One `tools/call`, from its arrival to its answer. */
export interface Exchange {
  caller: McpCaller;
  connection: Connection;
  context: ServerContext;
  /** Whether the client can put a form to its person. */
  canElicit: boolean;
  /** Whether closing the request's stream is the only way in which the client can cancel it. */
  cancelsByClosing: boolean;
  /** Aborts when the client no longer waits for the answer. */
  gone: AbortSignal;
  /** Aborts then too, and when it is time to answer with what there is. */
  due: AbortSignal;
}

/** Whether the client withdrew its request on purpose. One that timed out, or lost its connection, still wants the work. */
export function wasCancelled({ context: { mcpReq } }: Exchange): boolean {
  const { aborted, reason } = mcpReq.signal;
  return aborted && !(reason instanceof SdkError) && !/time[d ]*out/i.test(String(reason));
}
