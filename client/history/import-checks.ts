import { z } from "zod";
import { chainOf, damagedExport, type ExportedSession, type SessionExport } from "./export-format.ts";
import {
  announcedShape,
  ledgerPageShape,
  messageShape,
  prefixShape,
  sharingShape,
  turnShape,
  valuesShape,
} from "./shapes.ts";
import type { Hash } from "../../core/json.ts";
import type { Conversation } from "../../core/session.ts";

/** Checks that a file holds, in the right shape, each record that its sessions will read when they go on. */
export class ImportChecks {
  readonly #file: SessionExport;
  readonly #name: string;
  readonly #checked = new Set<Hash>();

  constructor(file: SessionExport, name: string) {
    this.#file = file;
    this.#name = name;
  }

  read<Value>(hash: Hash, what: string, shape: z.ZodType<Value>): Value {
    const record = this.#file.records.get(hash);
    if (!record) throw damagedExport(this.#name, `it lacks the record ${hash} (${what})`);
    const { data, error } = shape.safeParse(JSON.parse(record.body));
    if (!error) return data;
    const [issue] = error.issues;
    throw damagedExport(
      this.#name,
      `the record ${hash} (${what}) is malformed: ${issue?.path.join(".")} ${issue?.message}`,
    );
  }

  /** A session's finished turns, oldest first. */
  turnsOf({ checkpoint, events }: ExportedSession): z.output<typeof turnShape>[] {
    const turns = chainOf(this.#file, checkpoint.pastTurns).map(({ hash }) => this.read(hash, "a turn", turnShape));
    for (const { conversation } of turns) this.#checkConversation(conversation);
    for (const event of events) if (event.type === "tool_result") this.#checkJournal(event.journal);
    if (checkpoint.turn.text) this.read(checkpoint.turn.text, "the last reply", z.string());
    if (checkpoint.turn.value) this.read(checkpoint.turn.value, "the last result", z.unknown());
    return turns;
  }

  #checkConversation({ prefix, announced, transcript, values, lastJournal, ledger, cutLogs }: Conversation): void {
    if (this.#isNew(prefix)) this.read(prefix, "the system prompt", prefixShape);
    if (this.#isNew(announced)) this.read(announced, "the list of functions", announcedShape);
    this.#checkJournal(lastJournal);
    if (this.#isNew(cutLogs)) this.read(cutLogs, "a script's logs", z.string());
    for (let hash = ledger; this.#isNew(hash); hash = this.#file.records.get(hash)?.previous) {
      const page = this.read(hash, "a page of the ledger", ledgerPageShape);
      for (const journal of "journal" in page ? [page.journal, page.lap?.firstActed?.journal] : [])
        this.#checkJournal(journal);
    }
    for (const [, { hash }] of this.#isNew(values) ? this.read(values, "the stored keys", valuesShape) : [])
      if (this.#isNew(hash)) this.read(hash, "a stored value", z.object({ format: z.string(), data: z.string() }));
    for (let hash = transcript; this.#isNew(hash); hash = this.#file.records.get(hash)?.previous) {
      for (const block of this.read(hash, "a message", messageShape).content)
        for (const part of "content" in block ? block.content : [block])
          if ("hash" in part && this.#isNew(part.hash)) this.read(part.hash, "an attachment", z.string());
    }
  }

  #checkJournal(head: Hash | undefined): void {
    for (const record of this.#isNew(head) ? chainOf(this.#file, head) : []) {
      for (const [, hash] of this.read(record.hash, "part of a journal", sharingShape).shared ?? [])
        if (this.#isNew(hash)) this.read(hash, "a result", z.object({ shared: z.unknown() }));
    }
  }

  #isNew(hash: Hash | undefined): hash is Hash {
    return hash !== undefined && !this.#checked.has(hash) && Boolean(this.#checked.add(hash));
  }
}
