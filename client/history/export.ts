import { EXPORT_FORMAT, type ExportLine } from "./export-format.ts";
import { readDatabase } from "../../core/host/history/session-files.ts";
import type { Store } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { Retention } from "../../core/host/store/retention.ts";
import type { Hash } from "../../core/json.ts";
import { identityOf, type Session } from "../../core/session.ts";
import type { Backend } from "../sessions/backend.ts";
import { inheritedEvents } from "./inherited.ts";
import { findRoot } from "./root.ts";

/** A record can refer to another anywhere in its text, so references are found by the shape of a hash. */
const HASHES = /(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])/g;

export async function* exportSession(backend: Backend, sessionId: string): AsyncGenerator<ExportLine, void> {
  let lines = 0;
  for await (const line of contentOf(backend, sessionId)) {
    lines++;
    yield line;
  }
  yield { type: "end", lines };
}

/** Each session with its events, the conversation, the records that these lead to, and the database. */
async function* contentOf(backend: Backend, sessionId: string): AsyncGenerator<ExportLine, void> {
  const { store } = backend;
  const root = await findRoot(backend, sessionId);
  const sessions = [root, ...(await store.sessions.subagentsOf(root.id))];
  const unwritten = await new Retention(store.database).heldBy(root.id);
  const named = new Set<Hash>();
  const noting = (line: ExportLine): ExportLine => {
    for (const [hash] of JSON.stringify(line).matchAll(HASHES)) if (unwritten.has(hash)) named.add(hash);
    return line;
  };
  const recordLine = async (type: "message" | "record", hash: Hash): Promise<ExportLine> => {
    const record = await store.records.find(hash);
    if (!record) throw new Error(`The session ${root.id} was deleted while it was being exported.`);
    unwritten.delete(hash);
    return noting({ type, hash, previous: record.previous, value: JSON.parse(record.body) });
  };

  for (const session of sessions) for await (const line of linesOf(store, session)) yield noting(line);
  for (const hash of (await store.records.chain(root.checkpoint.transcript)).hashes)
    yield await recordLine("message", hash);
  for (const hash of named) if (unwritten.has(hash)) yield await recordLine("record", hash);
  for await (const event of store.emitted.all(root.id)) yield { type: "emitted", ...event };
  let hash: Hash | undefined;
  for await (const piece of readDatabase(backend.home, root.id)) {
    const value = piece.toString("base64");
    hash = recordOf(value, hash).hash;
    yield { type: "database", hash, value };
  }
}

/** A fork is imported without its parent, so the events that it inherited are written as the start of its own log. */
async function* linesOf(store: Store, session: Session): AsyncGenerator<ExportLine> {
  const { id, workspace, traceId, createdAt, parent, step } = session;
  const inherited = await inheritedEvents(store, session);
  const { turn } = session.checkpoint;
  // The file numbers the events anew, since a log that has dropped some has gaps.
  let afterEvent = inherited.length;
  for await (const { seq } of store.events.read(id)) {
    if (seq > turn.afterEvent) break;
    afterEvent++;
  }
  const checkpoint = { ...session.checkpoint, turn: { ...turn, afterEvent } };
  const secrets = session.user === undefined ? undefined : (await store.secrets.of(id))?.names;
  const owner = { ...identityOf(session), ...(secrets && { secrets }) };
  yield {
    type: "session",
    format: EXPORT_FORMAT,
    id,
    ...owner,
    workspace,
    traceId,
    createdAt,
    parent,
    step,
    checkpoint,
  };
  let seq = 0;
  for (const event of inherited) yield { type: "event", event: { ...event, seq: ++seq } };
  for await (const event of store.events.read(id)) {
    if (event.seq > session.lastEvent) return;
    yield { type: "event", event: { ...event, seq: ++seq } };
  }
}
