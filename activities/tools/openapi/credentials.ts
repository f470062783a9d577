// What the configuration adds to each request, and how it is kept from scripts.
import { unescape } from "node:querystring";
import { mapApiTexts } from "../../../core/host/environment/api-secrets.ts";
import { SECRET_PREFIX, variablesIn } from "../../../core/host/environment/variables.ts";
import { isJsonObject, type Json } from "../../../core/json.ts";
import { MIN_SECRET_LENGTH, redactKnown, SECRET_NAME } from "../../../core/redact.ts";
import type { ApiSettings } from "../../../core/settings/openapi.ts";
import type { SessionContext } from "../../engine/tool.ts";
import type { HttpRequest } from "../web/exchange.ts";
import { buildRequest } from "../web/request.ts";
import { joinPairs, type Pair, percentEncode } from "./styles.ts";

export type Credentials = Pick<ApiSettings, "headers" | "query">;

/** They win over the request's own, so that no argument takes their place. */
export function withCredentials(request: HttpRequest, { headers, query }: Credentials): HttpRequest {
  const url = new URL(request.url);
  const own = url.search
    .slice(1)
    .split("&")
    .filter((pair) => !Object.hasOwn(query, unescape(pair.split("=")[0]!)));
  const added = Object.entries(query).map(([name, value]): Pair => [percentEncode(name), percentEncode(value)]);
  url.search = [...own, joinPairs(added)].filter(Boolean).join("&");
  const checked = buildRequest(url, { headers }).headers;
  const cookie = [checked.cookie, request.headers.cookie].filter(Boolean).join("; ");
  // A multipart body cannot be read without the boundary in its own type.
  const type = request.headers["content-type"];
  const kept = { ...(cookie && { cookie }), ...(type?.includes("boundary=") && { "content-type": type }) };
  return { ...request, url, headers: { ...request.headers, ...checked, ...kept } };
}

function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name) || /(^|[._-])(key|auth|pat|pass|pwd|sig|appid)$/i.test(name);
}

/** A header's value without its scheme, each cookie's value, and the password in basic authentication. */
function partsOf(value: string): string[] {
  const bare = value.replace(/^\w+ +/, "");
  const pair = /^basic /i.test(value) ? Buffer.from(bare, "base64").toString() : "";
  const cookies = value.split(";").map((cookie) => cookie.slice(cookie.indexOf("=") + 1).trim());
  return [bare, ...cookies, pair.slice(pair.indexOf(":") + 1) || pair.slice(0, -1)];
}

/**
 * The secrets in an API's settings. They are cut from results too, so a value such as a version or an account's id must
 * not count: only what has a secret's name, or is one of the user's secrets.
 */
export function secretsOf(
  written: ApiSettings,
  filled: ApiSettings,
  { env, secretValues = [] }: SessionContext,
): string[] {
  const secrets: string[] = [];
  const addVariables = (text: string, isSent: boolean, isMoved = false): void => {
    for (const name of variablesIn(text)) {
      const value = env[name] ?? "";
      if (name.startsWith(SECRET_PREFIX) && !isMoved) addVariables(value, isSent, true);
      else if (namesSecret(name) || (isSent && secretValues.includes(value))) secrets.push(value.trim());
    }
  };
  mapApiTexts(written, (text, field) => (addVariables(text, /^(headers|query)\./.test(field)), text));
  mapApiTexts(filled, (value, field) => {
    if (namesSecret(field)) secrets.push(...partsOf(value.trim()));
    if (!URL.canParse(value)) return value;
    const { username, password, searchParams } = new URL(value);
    if (username) secrets.push(unescape(password || username), btoa(`${username}:${password}`));
    for (const [name, part] of searchParams) if (namesSecret(name)) secrets.push(part);
    return value;
  });
  const spellings = secrets.flatMap((secret) => [
    secret,
    percentEncode(secret),
    encodeURIComponent(secret.toWellFormed()),
  ]);
  return [...new Set(spellings)]
    .filter(({ length }) => length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
}

/** Servers quote what they were sent, in errors and in results. */
export function withoutSecrets(value: Json, secrets: string[]): Json {
  if (secrets.length === 0) return value;
  if (typeof value === "string") return redactKnown(value, secrets);
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item, secrets));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [redactKnown(name, secrets), withoutSecrets(field, secrets)]),
  );
}
