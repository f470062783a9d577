import type { ErrorInfo } from "./errors.ts";
import type { Json } from "./json.ts";
import type { Identity, SealedSecrets } from "./session.ts";
import type { Settings } from "./settings/index.ts";

/** Work that needs a session's host and is not a turn. With `unstored`, the session exists only for this request. */
export interface HostRequest {
  command: string;
  args: Json;
  sessionId: string;
  unstored?: UnstoredSession;
}

export interface UnstoredSession extends Identity {
  workspace: string;
  settings: Settings;
  secrets?: SealedSecrets;
}

export type HostReply = { value: Json } | { error: ErrorInfo };
