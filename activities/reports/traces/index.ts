import { setImmediate as yieldTurn } from "node:timers/promises";
import { messageOf, UsageError } from "../../../core/errors.ts";
import type { Logger } from "../../../core/host/logger.ts";
import { type Environment, homeOf, sessionFolder } from "../../../core/host/paths.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { homeTaskQueue } from "../../../core/host/temporal.ts";
import { scriptOf } from "../../../core/phases.ts";
import { rootOf, type Session } from "../../../core/session.ts";
import type { Span } from "../../../core/spans.ts";
import type { Toolboxes } from "../../engine/toolbox/toolboxes.ts";
import { Backlog } from "./backlog.ts";
import { type Collector, collectorOf } from "./collector.ts";
import { moveCursor, readCursor } from "./cursor.ts";
import { readSpans, type Traced, TraceWriter } from "./trace-file.ts";

// Events become lines of a session's trace file, and those lines go to the collector. Both jobs run in the background,
// each with its own place in a cursor. So neither holds up a step, and a dead collector does not hold up the file.

/** A running turn's spans are written in batches, this far apart. */
const GATHER_MS = 500;
const WRITERS = 2;
const SENDERS = 8;
/** How long a stopping worker waits for collectors. What is left is the next worker's. */
const CLOSING_MS = 2000;
/** Sessions unused for longer, or behind so many others, are not caught up until their next turn. */
const CATCH_UP = { ms: 7 * 86_400_000, sessions: 5000 };

interface TracerParts {
  store: Store;
  toolboxes: Pick<Toolboxes, "contextOf">;
  env: Environment;
  log: Logger;
  /** Whose sessions to catch up on. Default: the home's own queue. */
  taskQueue?: string;
}

interface Tracer {
  committed(session: Session): void;
  close(): Promise<void>;
}

export function createTracer({ store, toolboxes, env, log, taskQueue = homeTaskQueue(env) }: TracerParts): Tracer {
  const home = homeOf(env);
  const writer = new TraceWriter(store);
  const stopping = new AbortController();
  const complain = (problem: string) => (sessionId: string, error: unknown) =>
    log.warn({ sessionId }, `${problem}, and will be tried again: ${messageOf(error)}`);
  const toWrite = new Backlog(WRITERS, write, complain("The trace file could not be written"));
  const toSend = new Backlog(SENDERS, send, complain("Spans could not be sent"));
  const swept = sweep().catch((error: unknown) => log.warn({ err: error }, "Traces could not be caught up"));

  async function find(id: string): Promise<Traced | undefined> {
    const session = await store.sessions.get(id);
    const root = session?.parent ? await store.sessions.get(rootOf(session)) : session;
    return session && root && { session, folder: sessionFolder(home, id), traceId: root.traceId };
  }

  async function write(id: string): Promise<void> {
    const traced = await find(id);
    if (!traced) return;
    await writer.catchUp(traced);
    const { sent, written } = readCursor(traced.folder);
    if (sent >= written) return;
    // Spans of a turn with no collector count as sent, so that a later turn which names one does not export them.
    if (await collectorFor(traced.session)) toSend.add(id);
    else moveCursor(traced.folder, { sent: written });
  }

  async function collectorFor(session: Session): Promise<Collector | undefined> {
    const context = await toolboxes.contextOf(session);
    try {
      return collectorOf(context.env);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      context.log.warn(`No spans are sent. ${error.message}`);
      return undefined;
    }
  }

  async function send(id: string): Promise<void> {
    const traced = stopping.signal.aborted ? undefined : await find(id);
    const collector = traced && isRecent(traced.session) && (await collectorFor(traced.session));
    if (!collector) return;
    const { postSpans } = await import("./otlp.ts");
    const { folder } = traced;
    for (let cursor = readCursor(folder); cursor.sent < cursor.written; cursor = readCursor(folder)) {
      const { spans, next } = await readSpans(folder, cursor.sent, cursor.written);
      const own = spans.filter((span) => isOwn(span, traced));
      const status = own.length > 0 ? await postSpans(collector, own, stopping.signal) : 200;
      if (status === 429 || status >= 500) throw new Error(`the collector answered ${status}`);
      if (status >= 300) log.warn({ sessionId: id }, `The collector refused ${own.length} spans with status ${status}`);
      moveCursor(folder, { sent: next });
    }
  }

  /** Finds the traces that a killed worker left unfinished. No later step would do so for a session that has ended. */
  async function sweep(): Promise<void> {
    for (const root of await store.sessions.list({ limit: CATCH_UP.sessions })) {
      if (stopping.signal.aborted || !isRecent(root)) return;
      if (root.taskQueue !== taskQueue) continue;
      for (const { id, lastEvent } of [root, ...(await store.sessions.subagentsOf(root.id))]) {
        const { through, sent, written } = readCursor(sessionFolder(home, id));
        if (through < lastEvent || sent < written) toWrite.add(id);
      }
      await yieldTurn();
    }
  }

  return {
    committed({ id, checkpoint }): void {
      if (checkpoint.state !== "running") toWrite.add(id);
      // A script that is busy reading commits again at once. Its spans wait, so as not to take its processor.
      else if (!scriptOf(checkpoint.turn)?.ready) toWrite.add(id, GATHER_MS);
    },
    async close(): Promise<void> {
      const timer = setTimeout(() => stopping.abort(), CLOSING_MS);
      await swept;
      await toWrite.close();
      await toSend.close();
      clearTimeout(timer);
    },
  };
}

/** False for the spans that came with a fork or an import. The original session has sent those. */
function isOwn(span: Span, { session, traceId }: Traced): boolean {
  return session.parent ? span.start >= session.createdAt : span.traceId === traceId;
}

function isRecent({ updatedAt }: Session): boolean {
  return updatedAt > Date.now() - CATCH_UP.ms;
}
