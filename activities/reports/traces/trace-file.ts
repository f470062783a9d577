import { constants, renameSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { Session } from "../../../core/session.ts";
import { type Span, SpanBuilder } from "../../../core/spans.ts";
import { moveCursor, readCursor, START } from "./cursor.ts";

const FILE = "trace.jsonl";
const OLDER_FILE = "trace.1.jsonl";
const FULL_BYTES = 64 * 1024 * 1024;
const KEPT_BUILDERS = 128;
/** A few milliseconds of work, after which the sessions get their turn. */
const EVENTS_AT_ONCE = 250;
/** Far above the longest line, whose texts are clipped, and below the 4 MB that collectors take. */
const BATCH_BYTES = 1024 * 1024;

/** A session, its folder, and the trace that its spans belong to: for a subagent, its root's. */
export interface Traced {
  session: Session;
  folder: string;
  traceId: string;
}

/** A script may never end. So a full file, once a collector has all that it is to get, takes the place of the one before it. */
function turnOver(folder: string): void {
  const { through, written, sent } = readCursor(folder);
  const isFull = written >= FULL_BYTES && sent >= written;
  if (isFull) moveCursor(folder, { written: 0, sent: 0 });
  // The cursor goes first, so that the next call finishes this after a kill.
  else if (through === 0 || written > 0) return;
  const size = statSync(join(folder, FILE), { throwIfNoEntry: false })?.size ?? 0;
  if (size >= FULL_BYTES) renameSync(join(folder, FILE), join(folder, OLDER_FILE));
}

/**
 * Writes finished spans as JSONL. The same events give the same bytes, and each goes to its own offset rather than to
 * the end. So a write that is repeated, after a kill or by a second worker, changes nothing.
 */
export class TraceWriter {
  readonly #store: Store;
  /** Only a cache: a parked or evicted session's builder is made again from the start of its turn. */
  readonly #builders = new LRUCache<string, { builder: SpanBuilder; through: number }>({ max: KEPT_BUILDERS });

  constructor(store: Store) {
    this.#store = store;
  }

  async catchUp({ session, folder, traceId }: Traced): Promise<void> {
    turnOver(folder);
    const file = await open(join(makePrivateFolder(folder), FILE), constants.O_CREAT | constants.O_WRONLY, 0o600);
    try {
      const saved = readCursor(folder);
      let { through, written, restartAfter } = (await file.stat()).size < saved.written ? START : saved;
      const kept = this.#builders.get(session.traceId);
      this.#builders.delete(session.traceId);
      const caller = session.parent && { traceId, callId: session.parent.callId };
      const isCurrent = kept !== undefined && kept.through <= through;
      const builder = isCurrent ? kept.builder : new SpanBuilder(session.id, caller);
      let read = isCurrent ? kept.through : restartAfter;

      for (let lines = ""; read < session.lastEvent;) {
        const page = await this.#store.events.page(session.id, read);
        if (page.length === 0) return;
        for (const event of page) {
          for (const span of builder.add(event))
            if (event.seq > through && span.end !== undefined) lines += `${JSON.stringify(span)}\n`;
          if (event.seq % EVENTS_AT_ONCE === 0) await yieldTurn();
        }
        read = page.at(-1)!.seq;
        if (read <= through || (read < session.lastEvent && lines.length < BATCH_BYTES)) continue;
        const bytes = Buffer.from(lines);
        lines = "";
        const { bytesWritten } = await file.write(bytes, 0, bytes.length, written);
        if (bytesWritten < bytes.length) throw new Error(`The disk has no room for ${join(folder, FILE)}.`);
        [through, written, restartAfter] = [read, written + bytes.length, builder.restartAfter];
        moveCursor(folder, { through, written, restartAfter });
      }
      const { state, turn } = session.checkpoint;
      if (state === "running" && !scriptOf(turn)?.parked)
        this.#builders.set(session.traceId, { builder, through: read });
    } finally {
      await file.close();
    }
  }
}

/** The next whole lines between two offsets, and the offset after them. */
export async function readSpans(folder: string, from: number, to: number): Promise<{ spans: Span[]; next: number }> {
  const file = await open(join(folder, FILE));
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(to - from, BATCH_BYTES)), { position: from });
    const length = buffer.subarray(0, bytesRead).lastIndexOf("\n") + 1;
    if (length === 0) throw new Error(`${join(folder, FILE)} has been changed. Delete it to have it written again.`);
    const lines = buffer.toString("utf8", 0, length - 1).split("\n");
    return { spans: lines.map((line) => JSON.parse(line) as Span), next: from + length };
  } finally {
    await file.close();
  }
}
