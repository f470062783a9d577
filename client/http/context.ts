import { oneLine } from "../../core/text.ts";
import { type Perdure, SessionNotFound, type SettingsOptions } from "../index.ts";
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

/** Every route checks its session's id here, so that sessions of other workspaces do not exist for it. */
export async function servedId({ perdure, workspace }: ServerContext, id = ""): Promise<string> {
  const session = await perdure.show(id).catch((error: unknown) => {
    if (!(error instanceof SessionNotFound)) throw error;
  });
  if (session?.workspace === workspace) return id;
  throw new SessionNotFound(`This workspace has no session "${oneLine(id)}". See GET /sessions.`);
}
