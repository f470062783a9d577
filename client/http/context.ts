import { UsageError } from "../../core/errors.ts";
import type { Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Perdure } from "../client.ts";
import { findSession, SessionNotFound } from "../sessions/lookup.ts";
import type { SettingsOptions } from "../sessions/turn-settings.ts";
import type { Api } from "./api.ts";

/** What every route works with. */
export interface ServerContext {
  perdure: Perdure;
  api: Api;
  /** The served folder, as a real path. */
  workspace: string;
  /** How new sessions are configured. */
  options: SettingsOptions;
  /** Whether the server was started with --yes. */
  yes: boolean;
}

/** Every route finds its session here. Those of other workspaces do not exist, and no prefix can probe for them. */
export async function servedSession({ perdure, workspace }: ServerContext, id: string | undefined): Promise<Session> {
  const session = await findSession(perdure.backend.store, id ?? "").catch((error: unknown) => {
    if (!(error instanceof UsageError)) throw error;
  });
  if (session && session.id === id && session.workspace === workspace) return session;
  throw new SessionNotFound(`This workspace has no session "${oneLine(id ?? "")}". See GET /sessions.`);
}
