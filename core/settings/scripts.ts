import { z } from "zod";

export const language = z.enum(["typescript", "python"]);
export type Language = z.output<typeof language>;

export const scriptSettings = {
  /** The language that the model writes. */
  language: language.default("typescript"),
  /** npm packages that TypeScript may import. When it names Python modules, Python may import only those. */
  imports: z.array(z.string().min(1)).default([]),
  /** How long a script may compute between two waits. */
  script_cpu_seconds: z.number().positive().default(10),
  script_memory_mb: z.int().min(16).default(256),
  /** How many of its latest laps a script that uses `continue_with` keeps, at least. 0 keeps all. */
  script_laps_kept: z.int().min(0).default(1000),
};
