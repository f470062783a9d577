import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  type FetchLike,
  OAuthError,
  type OAuthDiscoveryState,
  refreshAuthorization,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { fetchVia } from "../network/fetch.ts";
import { type Environment, makePrivateFolder } from "../paths.ts";
import { replaceFile } from "../files/replace-file.ts";

/** What `mcp login` leaves for workers: all that a refresh needs. */
export interface Login {
  client: StoredOAuthClientInformation;
  tokens: StoredOAuthTokens;
  discovery: OAuthDiscoveryState;
  resource?: string;
}

const loginShape = z.looseObject({
  client: z.looseObject({ client_id: z.string() }),
  tokens: z.looseObject({ access_token: z.string() }),
  discovery: z.looseObject({ authorizationServerUrl: z.string() }),
});

/** Named by the address, so that a token never goes to another server that took over the name. */
export function loginFile(home: string, url: URL): string {
  return join(home, "mcp", `${createHash("sha256").update(url.href).digest("hex").slice(0, 32)}.json`);
}

/** A damaged file counts as none, since the remedy is the same: log in. */
function readLogin(file: string): Login | undefined {
  try {
    return loginShape.parse(JSON.parse(readFileSync(file, "utf8"))) as unknown as Login;
  } catch {
    return undefined;
  }
}

export function saveLogin(file: string, login: Login): void {
  makePrivateFolder(dirname(file));
  replaceFile(file, JSON.stringify(login));
}

export function fetchForOAuth(env: Environment): FetchLike {
  return (url, init) => fetchVia(env, url, { ...init, signal: AbortSignal.timeout(20_000) });
}

/** The server refused a request, and the authorization server could not be asked for a new token. */
export class RefreshError extends Error {
  override name = "RefreshError";
}

async function refresh(file: string, env: Environment, refused: string): Promise<void> {
  const login = readLogin(file);
  if (!login?.tokens.refresh_token || login.tokens.access_token !== refused) return;
  try {
    const tokens = await refreshAuthorization(login.discovery.authorizationServerUrl, {
      metadata: login.discovery.authorizationServerMetadata,
      clientInformation: login.client,
      refreshToken: login.tokens.refresh_token,
      resource: login.resource,
      fetchFn: fetchForOAuth(env),
    });
    saveLogin(file, { ...login, tokens });
  } catch (error) {
    const isFinal = error instanceof OAuthError && !/server_error|unavailable|too_many/.test(error.code);
    if (!isFinal) throw new RefreshError("its authorization server did not renew the token");
  }
}

// A refresh token may work only once, so requests that are refused together share one refresh.
const refreshes = new Map<string, Promise<void>>();

/** Adds the saved token to each request, and renews it when the server refuses it. */
export function withLogin(file: string, env: Environment, next: FetchLike): FetchLike {
  const current = (): string | undefined => readLogin(file)?.tokens.access_token;
  return async (url, init) => {
    const send = (token: string | undefined): Promise<Response> => {
      const headers = new Headers(init?.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      return next(url, { ...init, headers });
    };
    const token = current();
    const response = await send(token);
    if (response.status !== 401 || !token) return response;
    const renewal = refreshes.get(file) ?? refresh(file, env, token).finally(() => refreshes.delete(file));
    refreshes.set(file, renewal);
    await renewal;
    if (current() === token) return response;
    await response.body?.cancel();
    return send(current());
  };
}
