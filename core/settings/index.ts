import { z } from "zod";
import { limitSettings } from "./limits.ts";
import { mcpSettings } from "./mcp.ts";
import { modelSettings } from "./model.ts";
import { openApiSettings } from "./openapi.ts";
import { policySettings } from "./policy.ts";
import { processSettings } from "./processes.ts";
import { scriptSettings } from "./scripts.ts";
import { sessionSettings } from "./session.ts";

/** Every setting, with its default. Sessions store these values, so a secret appears only as `${VAR}`. */
export const settingsSchema = z.strictObject({
  ...modelSettings,
  ...sessionSettings,
  ...scriptSettings,
  ...policySettings,
  ...processSettings,
  ...mcpSettings,
  ...openApiSettings,
  ...limitSettings,
});

export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;
