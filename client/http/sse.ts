import type { Context } from "hono";
import { streamSSE } from "hono/streaming";
import { z } from "zod";
import type { SessionEvent } from "../../core/events.ts";
import { reportFault } from "./errors.ts";

/** Well within the minute after which proxies commonly close a silent connection. */
const KEEP_ALIVE_MS = 15_000;

export interface Message {
  event?: string;
  /** Sent as JSON, unless it is a string. */
  data: unknown;
  id?: number;
}

export const eventPosition: z.ZodType<number, string> = z
  .string()
  .regex(/^\d{1,15}$/, "Give the id of an event, a whole number")
  .transform(Number);

/** Reads `messages` no faster than the client does. Their signal aborts when the client leaves. */
export function sendEvents(http: Context, messages: (signal: AbortSignal) => AsyncIterable<Message>): Response {
  http.header("X-Accel-Buffering", "no");
  return streamSSE(http, async (stream): Promise<void> => {
    const left = new AbortController();
    stream.onAbort(() => left.abort());
    if (http.req.raw.signal.aborted || http.req.method === "HEAD") return;
    const send = ({ event, data, id }: Message): Promise<void> =>
      stream.writeSSE({ event, data: typeof data === "string" ? data : JSON.stringify(data), id: id?.toString() });
    const keepAlive = (): Promise<unknown> => stream.write(":\n\n");
    const timer = setInterval(keepAlive, KEEP_ALIVE_MS);
    try {
      await keepAlive();
      for await (const message of messages(left.signal)) await send(message);
    } catch (error) {
      await send({ event: "failure", data: { error: reportFault(error, http) } });
    } finally {
      clearInterval(timer);
    }
  });
}

/**
 * The events after `after`. A warning that the session is stuck is not in the log, so it gets no id.
 * `last` is the `seq` before the first event, where that is known.
 */
export async function* numbered(
  events: AsyncIterable<SessionEvent>,
  after = 0,
  last?: number,
): AsyncGenerator<Message> {
  for await (const event of events) {
    const message = { event: event.type, data: event };
    if (event.type === "notice" && event.seq === (last ?? event.seq)) yield message;
    else if (event.seq > after) yield { ...message, id: event.seq };
    last = event.seq;
  }
}
