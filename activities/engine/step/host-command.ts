import type { Json } from "../../../core/json.ts";
import type { Session } from "../../../core/session.ts";
import type { Services } from "./services.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";

export interface HostScope {
  services: Services;
  session: Session;
  toolbox(): Promise<Toolbox>;
  /** The toolbox's context alone, which starts no server. */
  context(): Promise<Toolbox["context"]>;
  /** The same when Temporal retries the command after a crash. */
  requestId: string;
  signal: AbortSignal;
}

/** Runs on a session's host at a client's request. It returns JSON, and a `UsageError` reaches the client as one. */
export type HostCommand = (args: Json, scope: HostScope) => Promise<unknown>;
