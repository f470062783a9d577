import { randomUUID } from "node:crypto";
import { pino } from "pino";
import type { CallContext, SessionContext } from "../../activities/engine/tool.ts";
import { scratchFolder, sessionFolder } from "../../core/host/paths.ts";
import { type SettingsInput, settingsSchema } from "../../core/settings/index.ts";
import { tempFolder } from "./basics.ts";

/** A session for calling tools with no worker. */
export function sessionContext(
  options: Partial<Omit<SessionContext, "settings">> & { settings?: SettingsInput } = {},
): SessionContext {
  const { home = tempFolder(), workspace = tempFolder(), sessionId = "test", settings = {}, ...rest } = options;
  const folder = sessionFolder(home, sessionId);
  const log = pino({ level: "silent" });
  return {
    sessionId,
    rootId: sessionId,
    workspace,
    home,
    folder,
    scratch: scratchFolder(home, sessionId),
    env: process.env,
    rules: [],
    log,
    settings: settingsSchema.parse({ personal_instructions: false, ...settings }),
    ...rest,
  };
}

/** One attempt at a call. Pass an earlier attempt's `callId` and `claim`, with `recovering`, for its retry. */
export function callContext(session: SessionContext, options: Partial<CallContext> = {}): CallContext {
  const claim = { note: undefined as any, update: async (note: any) => void (claim.note = note) };
  return {
    ...session,
    callId: `${session.sessionId}.${randomUUID()}`,
    recovering: false,
    signal: new AbortController().signal,
    claim,
    saveMedia: async (bytes, mediaType) => ({ media: randomUUID(), mime_type: mediaType, bytes: bytes.length }),
    ask: async () => undefined,
    ...options,
  };
}
