import type { ApiSettings } from "../../settings/openapi.ts";
import { looksSecret, moveToVariable } from "./secret-text.ts";

/** Copies an API's settings with `visit` applied to each text that may hold a variable or a secret. */
export function mapApiTexts(api: ApiSettings, visit: (value: string, field: string) => string): ApiSettings {
  const each = <Values extends Record<string, string | undefined>>(group: string, values: Values): Values =>
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, value && visit(value, group + name)]),
    ) as Values;
  const { spec, base_url, headers, query, oauth } = api;
  return {
    ...api,
    ...each("", { spec, ...(base_url && { base_url }) }),
    headers: each("headers.", headers),
    query: each("query.", query),
    ...(oauth && { oauth: each("oauth.", oauth) }),
  };
}

/** Moves each literal that may be a secret into a variable, leaving settings that are safe to store. */
export function hoistApiSecrets(apis: Record<string, ApiSettings>): {
  apis: Record<string, ApiSettings>;
  env: Record<string, string>;
} {
  const env: Record<string, string> = {};
  const hoist = (name: string, api: ApiSettings): ApiSettings =>
    mapApiTexts(api, (value, field) => {
      const isPrivate = /^(headers\.|query\.|oauth\.client_secret)/.test(field);
      const isSecretUrl = value.includes("://") && looksSecret(value);
      return isPrivate || isSecretUrl ? moveToVariable(`api.${name}`, field, value, env) : value;
    });
  return { apis: Object.fromEntries(Object.entries(apis).map(([name, api]) => [name, hoist(name, api)])), env };
}
