import type { Environment } from "../paths.ts";

/** Undefined for SQLite. */
export function storeUrl(env: Environment): string | undefined {
  return env.PERDURE_STORE?.trim() || undefined;
}

export function isPostgresUrl(url: string): boolean {
  return /^postgres(ql)?:\/\//i.test(url);
}
