import { z } from "zod";
import { type Settings, settingsSchema } from "./index.ts";

/**
 * Reads the settings that a session, a schedule or an export holds, which an earlier release may have written. A setting
 * that was added since gets its default, and one that was removed is dropped. A configuration file stays strict, since
 * an unknown key there is a typing mistake.
 */
export const storedSettingsSchema: z.ZodType<Settings> = z.unknown().transform((stored, context) => {
  const first = settingsSchema.safeParse(stored);
  const { data, error } = first.success ? first : settingsSchema.safeParse(withoutUnknownKeys(stored, first.error));
  for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
  return data ?? z.NEVER;
});

function withoutUnknownKeys(stored: unknown, { issues }: z.ZodError): unknown {
  const settings: unknown = JSON.parse(JSON.stringify(stored));
  for (const issue of issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const holder = issue.path.reduce((value, key) => Object(value)[key], settings);
    for (const key of issue.keys) delete Object(holder)[key];
  }
  return settings;
}
