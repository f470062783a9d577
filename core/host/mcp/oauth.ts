import {
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  OAuthError,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import { SharedWork } from "../../by-key.ts";
import { codeOf, messageOf, rootCause, UsageError } from "../../errors.ts";
import { isUnattended } from "../../settings/mcp.ts";
import { oneLine } from "../../text.ts";
import { fetchVia } from "../network/fetch.ts";
import type { Environment } from "../paths.ts";
import { type Challenge, obtainToken } from "./grants.ts";
import { type Login, loginFile, readLogin, saveLogin } from "./logins.ts";
import type { ResolvedServer } from "./resolve.ts";
import { hideSecrets } from "./secrets.ts";

export function fetchForOAuth(env: Environment): FetchLike {
  return (url, init) => fetchVia(env, url, { ...init, signal: AbortSignal.timeout(20_000) });
}

/** The server refused a request, and the authorization server could not be asked for a new token. */
export class RefreshError extends Error {
  override name = "RefreshError";
}

function isRefusal(error: unknown): boolean {
  return error instanceof OAuthError && !/server_error|unavailable|too_many/.test(error.code);
}

/** Renews a person's login. If it has been revoked, the old token stays, and the server's refusal asks for a login. */
async function refresh(login: Login | undefined, fetchFn: FetchLike): Promise<Login | undefined> {
  if (!login?.tokens.refresh_token) return undefined;
  try {
    const tokens = await refreshAuthorization(login.discovery.authorizationServerUrl, {
      metadata: login.discovery.authorizationServerMetadata,
      clientInformation: login.client,
      refreshToken: login.tokens.refresh_token,
      resource: login.resource,
      fetchFn,
    });
    return { ...login, tokens };
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw new RefreshError("its authorization server did not renew the token");
  }
}

function explainGrantFault(error: unknown, server: ResolvedServer): Error {
  const cause = rootCause(error);
  const reason = oneLine(hideSecrets(server, messageOf(cause) || String(codeOf(cause))), 300).replace(/\.$/, "");
  // A fault of the network has a cause, or is a timeout. Any other comes from the settings.
  const mayPass =
    error instanceof OAuthError ? !isRefusal(error) : cause !== error || /timeout|HTTP 5\d\d/i.test(reason);
  if (mayPass) return new RefreshError(`its authorization server gave no token: ${reason}`);
  return new UsageError(`It got no token: ${reason}. Check its "oauth" settings.`);
}

/** Replaces the token that the server refused, or notes the scope that a person's next login has to ask for. */
async function renew(
  server: ResolvedServer,
  file: string,
  refused: string | undefined,
  challenge: Challenge,
): Promise<void> {
  const login = readLogin(file);
  if (login?.tokens.access_token !== refused) return;
  const fetchFn = fetchForOAuth(server.env);
  const wantedScope =
    challenge.error === "insufficient_scope"
      ? computeScopeUnion(login?.wantedScope, login?.tokens.scope, challenge.scope)
      : login?.wantedScope;
  let renewed = login;
  if (isUnattended(server)) {
    const scope = computeScopeUnion(server.oauth?.scope ?? challenge.scope, wantedScope);
    renewed = await obtainToken(server, { ...challenge, scope }, login?.discovery, fetchFn).catch((error: unknown) => {
      throw explainGrantFault(error, server);
    });
  } else if (challenge.error !== "insufficient_scope") renewed = await refresh(login, fetchFn);
  if (renewed) saveLogin(file, { ...renewed, wantedScope });
}

// A refresh token may work only once, so requests that are refused together share one renewal.
const renewals = new SharedWork<void>();

/** Adds the saved token to each request. When the server refuses it, this gets a new one and sends the request again. */
export function withLogin(server: ResolvedServer, home: string, next: FetchLike): FetchLike {
  const file = loginFile(home, server);
  const current = (): string | undefined => readLogin(file)?.tokens.access_token;
  return async (url, init) => {
    const send = (token: string | undefined): Promise<Response> => {
      const headers = new Headers(init?.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      return next(url, { ...init, headers });
    };
    const token = current();
    const response = await send(token);
    const challenge = extractWWWAuthenticateParams(response);
    const isRefused = response.status === 401 || (response.status === 403 && challenge.error === "insufficient_scope");
    if (!isRefused) return response;
    await renewals.run(file, () => renew(server, file, token, challenge));
    if (current() === token) return response;
    await response.body?.cancel();
    return send(current());
  };
}
