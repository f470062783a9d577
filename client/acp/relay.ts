import { type AgentContext, methods, type SessionUpdate } from "@agentclientprotocol/sdk";
import type { SessionEvent } from "../../core/events.ts";
import type { Perdure } from "../index.ts";
import { Updates } from "./updates.ts";

/** Sends a log to the editor, each event once and in order, whichever front end caused it. */
export class Relay {
  readonly updates: Updates;
  readonly #perdure: Perdure;
  readonly #editor: AgentContext;
  readonly #threadId: string;
  #sessionId: string;
  #sent = 0;

  constructor(perdure: Perdure, editor: AgentContext, threadId: string, workspace: string) {
    this.updates = new Updates(workspace);
    this.#perdure = perdure;
    this.#editor = editor;
    this.#threadId = this.#sessionId = threadId;
  }

  /** A failed send means that the editor has gone. The server notices that by itself, so it is ignored here. */
  async send(...updates: SessionUpdate[]): Promise<void> {
    for (const update of updates)
      await this.#editor.notify(methods.client.session.update, { sessionId: this.#threadId, update }).catch(() => {});
  }

  /** Sends a loaded session's whole past, which for a fork begins in its ancestors' logs. */
  async replay(): Promise<void> {
    for (const event of await this.#perdure.inheritedEvents(this.#sessionId))
      await this.send(...this.updates.of(event, true));
    await this.#catchUp();
  }

  /** Sends the events before `seq` that the editor has not had. */
  async #catchUp(seq = Infinity): Promise<void> {
    if (seq <= this.#sent + 1) return;
    for await (const event of this.#perdure.events(this.#sessionId, { after: this.#sent })) {
      if (event.seq >= seq) return;
      await this.#pass(event, true);
    }
  }

  async live(sessionId: string, event: SessionEvent): Promise<void> {
    // After /fork or /clear, the thread shows another session's log.
    if (sessionId !== this.#sessionId) [this.#sessionId, this.#sent] = [sessionId, 0];
    await this.#catchUp(event.seq);
    // A warning that the session is stuck is not in the log, and has the `seq` of the event before it.
    if (event.seq > this.#sent || (event.type === "notice" && event.seq === this.#sent)) await this.#pass(event, false);
  }

  #pass(event: SessionEvent, past: boolean): Promise<void> {
    this.#sent = event.seq;
    return this.send(...this.updates.of(event, past));
  }
}
