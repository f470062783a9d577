import { type EventBody, timed } from "../../../core/events.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { useInLap } from "../../../core/host/store/laps.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { noChanges, type StepChanges } from "../../../core/host/store/sessions.ts";
import { withShared } from "../../../core/host/store/shared.ts";
import type { Hash } from "../../../core/json.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { Checkpoint, Session, TurnState } from "../../../core/session.ts";
import type { Settings } from "../../../core/settings/index.ts";
import { storedSettingsSchema } from "../../../core/settings/stored.ts";
import type { Message } from "../../../core/transcript.ts";

/** What a session's next step will write. Nobody sees any of it until the step commits. */
export class StepDraft {
  readonly store: Store;
  /** The session before this step. */
  readonly session: Session;
  readonly changes: StepChanges;

  constructor(store: Store, session: Session) {
    this.store = store;
    this.session = session;
    this.changes = noChanges({ ...structuredClone(session.checkpoint), webhook: undefined });
  }

  get number(): number {
    return this.session.step + 1;
  }

  /** Unique across sessions, also when an id is used again after a delete. */
  get id(): string {
    return `${this.session.traceId.slice(0, 12)}.${this.number}`;
  }

  get checkpoint(): Checkpoint {
    return this.changes.checkpoint;
  }

  get turn(): TurnState {
    return this.changes.checkpoint.turn;
  }

  put(value: unknown, previous?: Hash): Hash {
    const record = recordOf(value, previous);
    this.changes.records.set(record.hash, record);
    return record.hash;
  }

  /** As `put`, for a record that only the running script needs. If it runs in laps, the record goes with its last use. */
  putForScript(value: unknown, previous?: Hash): Hash {
    const hash = this.put(value, previous);
    if (scriptOf(this.turn)?.lap) this.changes.first.push(useInLap(this.session.id, hash, this.number));
    return hash;
  }

  async get<Value>(hash: Hash): Promise<Value> {
    const drafted = this.changes.records.get(hash);
    return drafted ? (JSON.parse(drafted.body) as Value) : this.store.records.get<Value>(hash);
  }

  /** A chain's values, oldest first, those in this draft included. */
  async *readChain<Value>(head: Hash | undefined): AsyncGenerator<Value> {
    const drafted = head === undefined ? undefined : this.changes.records.get(head);
    if (!drafted) return yield* this.store.records.readChain<Value>(head);
    yield* this.readChain<Value>(drafted.previous);
    yield await withShared(JSON.parse(drafted.body) as Value, (hash) => this.get(hash));
  }

  emit(event: EventBody, at?: number): void {
    this.changes.events.push(timed(event, at));
  }

  warn(text: string): void {
    this.emit({ type: "notice", level: "warning", text });
  }

  append(message: Message): Hash {
    this.checkpoint.transcript = this.put(message, this.checkpoint.transcript);
    return this.checkpoint.transcript;
  }

  /** Appends a message of the engine's own. */
  tellModel(text: string): Message {
    const message: Message = { role: "user", content: [{ type: "text", text }], fromEngine: true };
    this.append(message);
    return message;
  }

  async settings(): Promise<Settings> {
    return storedSettingsSchema.parse(await this.get(this.checkpoint.settings));
  }
}
