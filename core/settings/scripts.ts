import { z } from "zod";

export const language = z.enum(["typescript", "python", "cpython"]);
export type Language = z.output<typeof language>;

/** The language of each tool through which a model sends a script. */
export const CODE_TOOLS: ReadonlyMap<string, Language> = new Map([
  ["execute_code", "typescript"],
  ["execute_python", "python"],
  ["execute_cpython", "cpython"],
]);

/** A person's own Python script runs in CPython if the session's language is that. */
export function languageFor(written: Language, settings: { language: Language }): Language {
  return written === "python" && settings.language === "cpython" ? "cpython" : written;
}

/** A call as a script writes it. In CPython no function is async. */
export function awaited(language: Language, call: string): string {
  return language === "cpython" ? `tools.${call}` : `await ${call}`;
}

export const scriptSettings = {
  /** The language that the model writes. */
  language: language.default("typescript"),
  /** npm packages that TypeScript may import. When it names Python modules, Python may import only those. CPython takes each name for one. */
  imports: z.array(z.string().min(1)).default([]),
  /** How long a script may compute between two waits. */
  script_cpu_seconds: z.number().positive().default(10),
  script_memory_mb: z.int().min(16).default(256),
  /** How many of its latest laps a script that uses `continue_with` keeps, at least. 0 keeps all. */
  script_laps_kept: z.int().min(0).default(1000),
};
