import { ApplicationFailure } from "@temporalio/common";
import { type EventBody, timed } from "../../../core/events.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { noChanges, type StepChanges } from "../../../core/host/store/sessions.ts";
import type { Hash } from "../../../core/json.ts";
import type { Checkpoint, Session, Turn } from "../../../core/session.ts";
import { type Settings, settingsSchema } from "../../../core/settings/index.ts";
import type { Message } from "../../../core/transcript.ts";
import { persistently } from "../retries.ts";
import type { Services } from "../services.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { draftWebhook } from "../../reports/webhook.ts";

export async function loadSession({ store }: Services, sessionId: string): Promise<Session> {
  const session = await store.sessions.get(sessionId);
  if (session) return session;
  throw ApplicationFailure.nonRetryable(
    `The store has no session ${sessionId}. It may have been deleted.`,
    "NoSession",
  );
}

/** The draft of a session's next step. Nothing in it is seen until it commits, and then all of it is. */
export class Step {
  readonly services: Services;
  /** As it was loaded. */
  readonly session: Session;
  readonly changes: StepChanges;

  constructor(services: Services, session: Session) {
    this.services = services;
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

  get turn(): Turn {
    return this.changes.checkpoint.turn;
  }

  put(value: unknown, previous?: Hash): Hash {
    const record = recordOf(value, previous);
    this.changes.records.set(record.hash, record);
    return record.hash;
  }

  async get<Value>(hash: Hash): Promise<Value> {
    const drafted = this.changes.records.get(hash);
    return drafted ? (JSON.parse(drafted.body) as Value) : this.services.store.records.get<Value>(hash);
  }

  /** A chain's values, oldest first, those in this draft included. */
  async *walk<Value>(head: Hash | undefined): AsyncGenerator<Value> {
    const drafted = head === undefined ? undefined : this.changes.records.get(head);
    if (!drafted) return yield* this.services.store.records.walk<Value>(head);
    yield* this.walk<Value>(drafted.previous);
    yield JSON.parse(drafted.body) as Value;
  }

  emit(event: EventBody, at?: number): void {
    this.changes.events.push(timed(event, at));
  }

  append(message: Message): Hash {
    this.checkpoint.transcript = this.put(message, this.checkpoint.transcript);
    return this.checkpoint.transcript;
  }

  /** Parsed again, so that settings added since they were stored get their defaults. */
  async settings(): Promise<Settings> {
    return settingsSchema.parse(await this.get(this.checkpoint.settings));
  }

  toolbox(): Promise<Toolbox> {
    return this.services.toolboxes.of({ ...this.session, checkpoint: this.checkpoint });
  }

  /** The session after this step, or undefined if another worker committed it first. */
  async commit(signal?: AbortSignal): Promise<Session | undefined> {
    const { store, log, reached } = this.services;
    await draftWebhook(this);
    reached?.("before-commit");
    const write = (): Promise<boolean> => store.sessions.commit(this.session, this.changes);
    if (!(await (signal ? persistently(write, log, signal) : write()))) return undefined;
    reached?.("after-commit");
    const session = { ...this.session, step: this.number, checkpoint: this.checkpoint };
    this.services.committed(session);
    return session;
  }
}
