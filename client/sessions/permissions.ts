import { UsageError } from "../../core/errors.ts";
import type { PermissionOwner } from "../../core/host/store/permissions.ts";
import { rootOf } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Backend } from "./backend.ts";
import { findSession } from "./lookup.ts";
import { placeOf } from "./turn-settings.ts";

/** A rule that someone added by answering "always". */
export interface Permission {
  rule: string;
  scope: "session" | "project";
}

/** A session, which has its project's rules too, or without one a workspace. Default: the current folder. */
export interface PermissionOptions {
  sessionId?: string;
  workspace?: string;
}

async function ownersOf(
  backend: Backend,
  { sessionId, workspace }: PermissionOptions,
): Promise<[Permission["scope"], PermissionOwner][]> {
  if (sessionId === undefined) return [["project", { workspace: placeOf(backend, workspace).workspace }]];
  const session = await findSession(backend.store, sessionId);
  return [
    ["session", { rootId: rootOf(session) }],
    ["project", { workspace: session.workspace }],
  ];
}

export async function listPermissions(backend: Backend, options: PermissionOptions): Promise<Permission[]> {
  const listed: Permission[] = [];
  for (const [scope, owner] of await ownersOf(backend, options))
    for (const rule of await backend.store.permissions.of(owner)) listed.push({ rule, scope });
  return listed;
}

export async function removePermission(backend: Backend, rule: string, options: PermissionOptions): Promise<void> {
  if (!(await listPermissions(backend, options)).some((each) => each.rule === rule))
    throw new UsageError(
      `No answer of "always" has added the rule ${oneLine(rule)}. Rules from the configuration are changed there.`,
    );
  for (const [, owner] of await ownersOf(backend, options)) await backend.store.permissions.remove(owner, rule);
}
