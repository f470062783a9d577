import { randomUUID } from "node:crypto";
import { oneLine } from "../../core/text.ts";
import { type SessionSummary, SessionNotFound } from "../index.ts";
import type { McpCaller } from "./caller.ts";

/** What the server makes of a name, and what the library generates. One that is not found is a mistake, and no new name. */
const GENERATED_ID = /^[0-9a-f]{12,24}$/;

export interface Target {
  sessionId: string;
  /** Undefined until its first script makes the session. */
  stored: SessionSummary | undefined;
}

/** Knows which session a client means when it names none. */
export class Connection {
  #name: string;
  #isFresh: boolean;

  constructor(name?: string) {
    this.#name = name ?? randomUUID();
    this.#isFresh = name === undefined;
  }

  /** It has used no session yet, so it may be the successor of one that was lost. */
  get isFresh(): boolean {
    return this.#isFresh;
  }

  /** A name is a session's id if the caller has such a session, and otherwise one of their own choosing. */
  async resolve(caller: McpCaller, given: string | undefined): Promise<Target> {
    const name = given ?? this.#name;
    const stored = await caller.find(name);
    if (stored) return { sessionId: name, stored };
    if (given !== undefined && GENERATED_ID.test(given))
      throw new SessionNotFound(`There is no session "${oneLine(given)}" here. Check the id, or leave it out.`);
    const sessionId = caller.idOf(name);
    return { sessionId, stored: await caller.find(sessionId) };
  }

  /** The session that was last used stays, so that an amend goes where its failure came from. */
  use(sessionId: string): void {
    this.#name = sessionId;
    this.#isFresh = false;
  }
}
