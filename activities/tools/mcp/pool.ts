import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { SharedWork } from "../../../core/by-key.ts";
import { type ResolvedServer, resolveServer } from "../../../core/host/mcp/resolve.ts";
import { unstoredPrefixOf } from "../../../core/host/paths.ts";
import { hashOf } from "../../../core/host/store/records.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { type CallContext, type SessionContext, TransientError } from "../../engine/tool.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import type { Connection } from "./connection.ts";
import type { Listing } from "./listing.ts";
import { TimeLimit } from "./waiting.ts";

const MAX_IDLE_CONNECTIONS = 32;
/** How long a turn waits for a server that has already missed its deadline once. */
const SECOND_CHANCE_MS = 1000;

/** One session's use of a server, or that of all of one user's if it is shared. It outlives the connections that are made for it. */
interface Slot {
  key: string;
  /** The same for the same configuration, workspace, user and credentials. */
  identity: string;
  server: ResolvedServer;
  home: string;
  connection?: Promise<Connection>;
  listing?: Listing;
  /** The error, if the server did not answer in time when it was last started or listed. */
  timedOut?: Error;
  users: number;
  /** Whether a call may have left state in the server. */
  called?: boolean;
  idleTimer?: NodeJS.Timeout;
}

/** Opens connections when they are needed, remakes dead ones and closes idle ones. */
export class Pool {
  /** Least recently used first. */
  readonly #slots = new Map<string, Slot>();
  readonly #listings = new SharedWork<Listing>();
  readonly #users = new Map<Connection, number>();
  readonly #closing = new Set<Promise<void>>();
  readonly #shutdown = new AbortController();

  constructor() {
    setMaxListeners(0, this.#shutdown.signal);
  }

  /** A server's tools. The same object comes back for as long as they are the same. */
  async list(name: string, settings: McpServer, session: SessionContext): Promise<Listing> {
    const slot = this.#slotOf(name, settings, session);
    // Many servers answer nothing else during a call, so a busy one is not asked again.
    if (slot.listing && slot.users > 0 && !slot.timedOut) return slot.listing;
    // Sessions that start together, as subagents do, share one listing. The others connect only if they call.
    const key = slot.connection ? slot.key : slot.identity;
    const listing = this.#hold(slot, () => this.#listings.run(key, () => this.#fetchListing(slot)));
    const { timedOut } = slot;
    if (!timedOut) return listing;
    return untilAborted(listing, AbortSignal.timeout(SECOND_CHANCE_MS)).catch(() => Promise.reject(timedOut));
  }

  run<T>(
    name: string,
    settings: McpServer,
    call: CallContext,
    work: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    const slot = this.#slotOf(name, settings, call);
    slot.called = true;
    return this.#hold(slot, () => this.#use(slot, call.signal, work));
  }

  async close(): Promise<void> {
    this.#shutdown.abort(new TransientError("The worker is shutting down.", { beforeEffect: true }));
    for (const slot of this.#slots.values()) this.#drop(slot);
    await Promise.all([...this.#closing, ...[...this.#users.keys()].map((connection) => connection.close())]);
  }

  #slotOf(name: string, settings: McpServer, session: SessionContext): Slot {
    const { home, workspace, sessionId } = session;
    const server = resolveServer(name, settings, session);
    const identity = hashOf(JSON.stringify([server, workspace, home]));
    // An agent searches many times before its first script. Any other listing starts the server anew, to show its latest code.
    const isSearch = sessionId.startsWith(unstoredPrefixOf("searchTools"));
    const key = server.shared || isSearch ? identity : JSON.stringify([sessionId, name]);
    const known = this.#slots.get(key);
    if (known && known.identity !== identity) this.#drop(known);
    const slot = known?.identity === identity ? known : { key, identity, server, home, users: 0 };
    this.#slots.delete(key);
    this.#slots.set(key, slot);
    return slot;
  }

  /** Keeps a slot from going idle during `work`. */
  async #hold<T>(slot: Slot, work: () => Promise<T>): Promise<T> {
    slot.users++;
    clearTimeout(slot.idleTimer);
    try {
      return await work();
    } finally {
      if (--slot.users === 0) this.#rest(slot);
    }
  }

  #rest(slot: Slot): void {
    if (this.#slots.get(slot.key) !== slot) return this.#drop(slot);
    slot.idleTimer = setTimeout(() => this.#drop(slot), slot.server.idle_seconds * 1000).unref();
    for (const oldest of this.#idleSlots().slice(0, -MAX_IDLE_CONNECTIONS)) this.#drop(oldest);
  }

  #idleSlots(): Slot[] {
    return [...this.#slots.values()].filter(({ users, connection }) => users === 0 && connection);
  }

  /** Calls in flight keep their connection, and the last of them closes it. */
  #drop(slot: Slot): void {
    clearTimeout(slot.idleTimer);
    if (this.#slots.get(slot.key) === slot) this.#slots.delete(slot.key);
    if (slot.users > 0 || !slot.connection) return;
    const closing = slot.connection.then((connection) => connection.close()).catch(() => {});
    slot.connection = undefined;
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }

  async #withinDeadline<T>(slot: Slot, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const seconds = slot.server.start_timeout_seconds;
    const message = `The MCP server gave no answer in ${seconds} s. Check it, or raise its "start_timeout_seconds".`;
    const timedOut = (): Error => (slot.timedOut = new TransientError(message, { beforeEffect: true }));
    const limit = new TimeLimit(seconds, this.#shutdown.signal, timedOut);
    try {
      return await work(limit.signal);
    } finally {
      if (!limit.signal.aborted) slot.timedOut = undefined;
      limit.end();
    }
  }

  async #open(slot: Slot): Promise<Connection> {
    const { Connection } = await import("./connection.ts");
    const open = (): Promise<Connection> =>
      this.#withinDeadline(slot, (signal) => Connection.open(slot.server, slot.home, signal));
    try {
      await this.#closeIdleCopies(slot, (copy) => !copy.called);
      return await open().catch(async (error: unknown) => {
        // The program may need a port or a lock that its copy in another session still holds.
        const crashed = !slot.server.url && !slot.timedOut;
        if (crashed && (await this.#closeIdleCopies(slot, () => true))) return open();
        throw error;
      });
    } catch (error) {
      slot.connection = undefined;
      throw error;
    }
  }

  /** Closes other sessions' idle connections to the same server, and says whether there were any. */
  async #closeIdleCopies({ identity }: Slot, chosen: (copy: Slot) => boolean): Promise<boolean> {
    const copies = this.#idleSlots().filter((copy) => copy.identity === identity && chosen(copy));
    for (const copy of copies) this.#drop(copy);
    if (copies.length > 0) await Promise.all(this.#closing);
    return copies.length > 0;
  }

  async #use<T>(slot: Slot, signal: AbortSignal, work: (connection: Connection) => Promise<T>): Promise<T> {
    const opening = (slot.connection ??= this.#open(slot));
    const connection = await untilAborted(opening, signal);
    if (!connection.usable) {
      if (slot.connection === opening) slot.connection = undefined;
      return this.#use(slot, signal, work);
    }
    this.#users.set(connection, (this.#users.get(connection) ?? 0) + 1);
    try {
      return await work(connection);
    } finally {
      const left = (this.#users.get(connection) ?? 1) - 1;
      if (left > 0) this.#users.set(connection, left);
      else this.#users.delete(connection);
      if (left === 0 && !connection.usable) void connection.close();
    }
  }

  async #fetchListing(slot: Slot): Promise<Listing> {
    const wasOpen = slot.connection !== undefined;
    const fetch = (): Promise<Listing> =>
      this.#use(slot, this.#shutdown.signal, (connection) =>
        this.#withinDeadline(slot, (signal) => connection.list(signal)),
      );
    // An old connection may have died unnoticed.
    const listing = await fetch().catch((error: unknown) =>
      wasOpen && !slot.timedOut ? fetch() : Promise.reject(error),
    );
    if (!slot.listing || (slot.listing !== listing && !isDeepStrictEqual(slot.listing, listing)))
      slot.listing = listing;
    return slot.listing;
  }
}
