import { z } from "zod";
import { messageOf, UsageError } from "../../core/errors.ts";
import type { SessionEvent } from "../../core/events.ts";
import type { Hash } from "../../core/json.ts";
import { userName } from "../../core/options.ts";
import { oneLine } from "../../core/text.ts";
import { checkpointShape, eventShape, hashShape, parentShape } from "./shapes.ts";
import type { KeptEvent } from "../../core/host/store/emitted.ts";
import { recordOf, type StoredRecord } from "../../core/host/store/records.ts";
import { type SharedValue, withShared } from "../../core/host/store/shared.ts";
import { readUserText } from "../../core/host/files/text-file.ts";

export const EXPORT_FORMAT = 2;
const MAX_MEGABYTES = 500;

const sessionLine = z.object({
  type: z.literal("session"),
  format: z.literal([1, EXPORT_FORMAT], "it was written by another release of Perdure; upgrade this one"),
  id: z.string(),
  workspace: z.string(),
  traceId: z.string(),
  createdAt: z.int().min(0).max(8.64e15),
  parent: parentShape.optional(),
  user: userName.optional(),
  context: z.json().optional(),
  // The names alone.
  secrets: z.array(z.string()).optional(),
  step: z
    .int()
    .min(0)
    .max(2 ** 48),
  checkpoint: checkpointShape,
});

const exportLine = z.discriminatedUnion("type", [
  sessionLine,
  // Events belong to the session line above them.
  z.object({ type: z.literal("event"), event: eventShape }),
  // A message is a record of the session's present conversation.
  z.object({
    type: z.enum(["message", "record"]),
    hash: hashShape,
    previous: hashShape.optional(),
    value: z.unknown(),
  }),
  // An outside event that no script has taken, or with no `value` what is remembered of one that was taken.
  z.object({
    type: z.literal("emitted"),
    id: hashShape,
    name: z.string(),
    sentAt: z.int(),
    takenAt: z.int(),
    value: z.json().optional(),
  }),
  // The next piece of the session's SQL database.
  z.object({ type: z.literal("database"), hash: hashShape, value: z.string() }),
  // `lines` counts those before it, so that none can go missing unseen. Format 1 has no count.
  z.object({ type: z.literal("end"), lines: z.int().optional() }),
]);

export type ExportLine = z.input<typeof exportLine>;
export type ExportedSession = z.output<typeof sessionLine> & { events: SessionEvent[] };

export interface SessionExport {
  session: ExportedSession;
  subagents: ExportedSession[];
  records: Map<Hash, StoredRecord>;
  emitted: KeptEvent[];
  /** In pieces. Empty if the session has none. */
  database: Buffer[];
}

export function readExportFile(path: string): SessionExport {
  return parseExport(readUserText(path, "session file", MAX_MEGABYTES), path);
}

/** Checks every line and every record's hash. `name` is for errors. */
export function parseExport(text: string, name: string): SessionExport {
  const sessions: ExportedSession[] = [];
  const records = new Map<Hash, StoredRecord>();
  const database: Buffer[] = [];
  const emitted: KeptEvent[] = [];
  let lastPiece: Hash | undefined;
  let ended = false;
  let lines = 0;

  const take = (line: z.output<typeof exportLine>): void => {
    const current = sessions.at(-1);
    if (ended) throw new Error("it follows the end of the session, and a file holds only one");
    if (line.type === "session") {
      if (Boolean(line.parent) !== Boolean(current)) throw new Error("a file holds one session, then its subagents");
      sessions.push({ ...line, events: [] });
    } else if (!current) throw new Error('the first line must have the type "session"');
    else if (line.type === "end") {
      if (current.format > 1 && line.lines !== lines)
        throw new Error(
          `it counts ${line.lines ?? "no"} lines before it, but there are ${lines}, so some were lost or added`,
        );
      ended = true;
    } else if (line.type === "event") {
      const expected = current.events.length + 1;
      if (line.event.seq !== expected) throw new Error(`event ${expected} should be here, not ${line.event.seq}`);
      current.events.push(line.event as SessionEvent);
    } else if (line.type === "emitted") emitted.push(line);
    else {
      const record = recordOf(line.value ?? null, line.type === "database" ? lastPiece : line.previous);
      if (record.hash !== line.hash) throw new Error("its content does not match its hash, so it has been changed");
      if (line.type !== "database") return void records.set(record.hash, record);
      database.push(Buffer.from(line.value, "base64"));
      lastPiece = record.hash;
    }
  };

  for (const [index, raw] of text.split("\n").entries()) {
    const line = raw.trim();
    try {
      if (line !== "" && !/^(#|\/\/)/.test(line)) {
        take(parseLine(line));
        lines++;
      }
    } catch (error) {
      throw damagedExport(`${name}, line ${index + 1}`, oneLine(messageOf(error), 300));
    }
  }
  const [session, ...subagents] = sessions;
  if (!session) throw damagedExport(name, "it holds no session");
  if (!ended) throw damagedExport(name, "its last line is missing, so it has been cut short");
  if (!isWholeDatabase(database)) throw damagedExport(name, "a line of its SQL database is missing");
  return { session, subagents, records, emitted, database };
}

/** SQLite's header gives the size of a page, where 1 stands for 65,536, and the number of pages. */
function isWholeDatabase(pieces: Buffer[]): boolean {
  const [header] = pieces;
  if (!header) return true;
  if (header.length < 100) return false;
  const pageSize = header.readUInt16BE(16) === 1 ? 65_536 : header.readUInt16BE(16);
  return pieces.reduce((bytes, piece) => bytes + piece.length, 0) >= pageSize * header.readUInt32BE(28);
}

function parseLine(text: string): z.output<typeof exportLine> {
  let value: unknown;
  try {
    value = JSON.parse(text.replace(/,$/, ""));
  } catch (error) {
    throw new Error(`each line must be one whole JSON object (${messageOf(error)})`, { cause: error });
  }
  const { data, error } = exportLine.safeParse(value);
  if (data) return data;
  throw new Error(`${error.issues[0]?.path.join(".") || "the line"}: ${error.issues[0]?.message}`);
}

export function damagedExport(where: string, problem: string): UsageError {
  return new UsageError(`Cannot read ${where}: ${problem}. Use a file as "perdure export" wrote it.`);
}

/** A chain's records, oldest first: a script's journal from the head in its `tool_result` event, or a transcript. */
export function chainOf({ records }: SessionExport, head: Hash | undefined): StoredRecord[] {
  const chain: StoredRecord[] = [];
  for (let hash = head; hash !== undefined;) {
    const record = records.get(hash);
    if (!record) throw damagedExport("the session file", `it lacks the record ${hash}`);
    chain.push(record);
    hash = record.previous;
  }
  return chain.reverse();
}

/** A chain's values as the store's `readChain` gives them. */
export async function* valuesOf<Value>(file: SessionExport, head: Hash | undefined): AsyncGenerator<Value> {
  const read = (hash: Hash): SharedValue => JSON.parse(chainOf(file, hash)[0]!.body) as SharedValue;
  for (const { body } of chainOf(file, head)) yield await withShared(JSON.parse(body) as Value, read);
}
