import { z } from "zod";

const limit = z.int().positive();

export const processSettings = {
  /** A command that takes longer returns `status: "running"`. */
  foreground_seconds: z.number().positive().default(120),
  sandbox: z
    .strictObject({
      enabled: z.boolean().default(false),
      network: z.boolean().default(false),
      /** Each limit is for one process. */
      cpu_seconds: limit.default(3600),
      memory_mb: limit.default(8192),
      file_size_mb: limit.default(4096),
    })
    .prefault({}),
  /** JSON or YAML files that declare tools. */
  manifests: z.array(z.string().min(1)).default([]),
};
