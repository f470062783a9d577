import type { HostOptions, PendingRequest, Perdure, SessionSummary, TurnOptions } from "../index.ts";

/** Who sent a request, and what they may reach. The rules are those of the HTTP server, which makes one of these. */
export interface McpCaller {
  perdure: Perdure;
  /** Whether their answer to an elicitation can approve a call. */
  isApprover: boolean;
  /** Recorded with their decisions. */
  by: string | undefined;
  /** The id for a name that they chose. Nobody else's names lead to it. */
  idOf(name: string): string;
  /** Undefined also for a session that is out of their reach. */
  find(sessionId: string): Promise<SessionSummary | undefined>;
  /** For a session that `find` gave, or else for a new one. */
  turnOptions(sessionId?: string): Promise<TurnOptions>;
  /** The settings and the identity that a new session would get. */
  hostOptions(): Promise<HostOptions>;
  /** How a person settles a request without the MCP client, in words that go on from "Tell the user that". */
  howToSettle(sessionId: string, what: { kind: PendingRequest["kind"]; planId?: string }): string;
}
