// What a caller may reach. Every rule that keeps users apart is here.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { makePrivateFolder } from "../../core/host/paths.ts";
import { oneLine } from "../../core/text.ts";
import {
  type ListOptions,
  type Perdure,
  type SessionSummary,
  SessionNotFound,
  type SettingsOptions,
} from "../index.ts";
import { HttpError } from "./errors.ts";
import type { Caller } from "./sign-in.ts";

/**
 * Who may use a route, besides the operator. If its path starts with `/sessions/:id`, that session must be within reach too.
 * - `public`: anyone, with no sign-in.
 * - `user`: anyone who is signed in. The handler keeps to what is theirs, with `scopeOf`, `placeOf` and `sessionFor`.
 * - `owner`: the session's user.
 * - `reviewer`: the session's user, or an approver.
 * - `approver`: an approver, in any user's session.
 * - `operator`: nobody else.
 */
export type Access = "public" | "user" | "owner" | "reviewer" | "approver" | "operator";

export interface Served {
  perdure: Perdure;
  /** The served folder, as a real path. */
  workspace: string;
  /** The folder of the users' workspaces, on a server that has users. */
  workspaces: string | undefined;
  /** How new sessions are configured. */
  options: SettingsOptions;
  /** Whether the server was started with --yes. */
  yes: boolean;
}

export function isOperator({ user }: Caller): boolean {
  return user === undefined;
}

export function owns(served: Served, caller: Caller, session: Pick<SessionSummary, "user" | "workspace">): boolean {
  if (!isOperator(caller)) return session.user === caller.user;
  return session.workspace === served.workspace || (served.workspaces !== undefined && session.user !== null);
}

/** The same as `owns`, for a query. `user` narrows it. */
export function scopeOf(
  { workspace, workspaces }: Served,
  caller: Caller,
  user: string | undefined,
): Pick<ListOptions, "workspace" | "user" | "allUsers"> {
  if (isOperator(caller)) return { workspace, user, allUsers: workspaces !== undefined };
  if ((user ?? caller.user) === caller.user) return { user: caller.user };
  throw new HttpError(403, "user: you can see only what is your own. Leave that out.");
}

/** Undefined for a session that is out of reach, as for one that does not exist. */
export async function findSessionFor(
  served: Served,
  caller: Caller,
  id: string,
  access: Access = "owner",
): Promise<SessionSummary | undefined> {
  const session = await served.perdure.summary(id).catch((error: unknown) => {
    if (!(error instanceof SessionNotFound)) throw error;
  });
  const reviews = (access === "reviewer" || access === "approver") && caller.isApprover && !isOperator(caller);
  return session && (owns(served, caller, session) || (reviews && session.user !== null)) ? session : undefined;
}

export async function sessionFor(served: Served, caller: Caller, id: string, access?: Access): Promise<SessionSummary> {
  const session = await findSessionFor(served, caller, id, access);
  if (session) return session;
  const whose = isOperator(caller) ? "This workspace has" : "You have";
  throw new SessionNotFound(`${whose} no session "${oneLine(id)}". See GET /sessions.`);
}

export function requireRole(caller: Caller, access: Access): void {
  if (access === "operator" && !isOperator(caller))
    throw new HttpError(403, "Only the server's operator can do this. Ask them.");
  if (access === "approver" && !caller.isApprover)
    throw new HttpError(403, "Only an approver can decide this. Ask one: it is in their inbox.");
}

/** The name that is recorded with a decision. Only the operator, who has none, can say what it is. */
export function byOf({ user }: Caller, given: string | undefined): string {
  return user ?? given ?? "http";
}

export function digestOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

/** A session's id for a name that a caller chose. Nobody else's names lead to it, so none can be taken or probed. */
export function idFor({ workspace }: Served, { user }: Caller, kind: "chat" | "fork" | "mcp", name: string): string {
  return digestOf(kind, ...(user === undefined ? ["workspace", workspace] : ["user", user]), name).slice(0, 24);
}

/** Where a caller's new sessions work, and with which configuration. A user's folder is made when it is first needed. */
export function placeOf({ options, workspace, workspaces }: Served, { user }: Caller): SettingsOptions {
  if (user === undefined || workspaces === undefined) return options;
  // The digest keeps names apart that a file system would take for one, or not take at all.
  const name = `${user.replace(/[^A-Za-z0-9]+/g, "_").slice(0, 40)}-${digestOf(user).slice(0, 32)}`;
  return { ...options, workspace: makePrivateFolder(join(workspaces, name)), project: workspace };
}
