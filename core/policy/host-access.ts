import type { Identity } from "../session.ts";
import type { Settings } from "../settings/index.ts";
import { matchesWildcard } from "../text.ts";

/**
 * Whether a session may be told what is in its workspace other than by a call: instructions, skills, mentions, lists of
 * files. The host is not a user's own machine, so a session with a `user` may only if it was given `read_file`.
 */
export function seesWorkspace({ user, settings }: Identity & { settings: Pick<Settings, "tools"> }): boolean {
  return user === undefined || (settings.tools ?? []).some((pattern) => matchesWildcard(pattern, "read_file"));
}
