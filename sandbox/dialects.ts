import type { Language } from "../core/settings/scripts.ts";
import type { Dialect } from "./engine.ts";

export async function loadDialect(language: Language): Promise<Dialect> {
  const { dialect } = (await import(`./${language}/dialect.ts`)) as { dialect: Dialect };
  return dialect;
}
