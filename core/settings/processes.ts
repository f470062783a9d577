import { z } from "zod";

export const processSettings = {
  /** A command that takes longer returns `status: "running"`. */
  foreground_seconds: z.number().positive().default(120),
  sandbox: z.strictObject({ enabled: z.boolean().default(false) }).prefault({}),
  /** JSON or YAML files that declare tools. */
  manifests: z.array(z.string().min(1)).default([]),
};
