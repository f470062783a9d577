import { z } from "zod";
import { settingsSchema } from "./index.ts";

/**
 * Reads the settings that a session, a schedule or an export holds, which an earlier release may have written. A setting
 * that was added since gets its default, and one that was removed is dropped. A configuration file stays strict, since
 * an unknown key there is a typing mistake.
 */
export const storedSettingsSchema = z.preprocess(withoutRemovedSettings, settingsSchema);

function withoutRemovedSettings(stored: unknown): unknown {
  const settings: unknown = JSON.parse(JSON.stringify(stored));
  for (const issue of settingsSchema.safeParse(settings).error?.issues ?? []) {
    if (issue.code !== "unrecognized_keys") continue;
    const holder = issue.path.reduce((value, key) => Object(value)[key], settings);
    for (const key of issue.keys) delete Object(holder)[key];
  }
  return settings;
}
