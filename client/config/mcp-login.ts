import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import {
  auth,
  computeScopeUnion,
  discoverAuthorizationServerMetadata,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";
import { messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import { isUnattended } from "../../core/settings/mcp.ts";
import { oneLine } from "../../core/text.ts";
import { type Challenge, gatherLogin } from "../../core/host/mcp/grants.ts";
import { type Login, loginFile, readLogin, saveLogin } from "../../core/host/mcp/logins.ts";
import { fetchForOAuth } from "../../core/host/mcp/oauth.ts";
import { endpointOf, type ResolvedServer } from "../../core/host/mcp/resolve.ts";
import { hideSecrets } from "../../core/host/mcp/secrets.ts";

const WAIT_MINUTES = 10;

/** Resolves with the query of the browser's return. Any request without this login's `state` is turned away. */
function awaitReturn(listener: Server, state: string): Promise<URLSearchParams> {
  return new Promise((resolve) => {
    const timedOut = new URLSearchParams({ error: `nobody approved it within ${WAIT_MINUTES} minutes` });
    setTimeout(resolve, WAIT_MINUTES * 60_000, timedOut).unref();
    listener.on("request", (request, response) => {
      const query = new URLSearchParams(request.url?.split("?")[1]);
      const isOurs = query.get("state") === state;
      response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8" });
      if (isOurs) response.end("You can close this page and return to the terminal.", () => resolve(query));
      else response.end("This address does not belong to the login in progress.");
    });
  });
}

async function readChallenge(server: ResolvedServer): Promise<Challenge> {
  const { url, headers } = endpointOf(server);
  const response = await fetchForOAuth(server.env)(url, {
    redirect: "manual",
    headers: { ...headers, accept: "application/json, text/event-stream", "content-type": "application/json" },
    ...(server.type === "sse" ? {} : { method: "POST", body: '{"jsonrpc":"2.0","id":0,"method":"ping"}' }),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

async function authorize(
  server: ResolvedServer,
  listener: Server,
  wantedScope: string | undefined,
  visit: (page: URL) => void,
): Promise<Login> {
  const { client_metadata_url, scope, callback_port } = server.oauth ?? {};
  await once(listener.listen(callback_port ?? 0, "127.0.0.1"), "listening");
  const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
  const state = randomUUID();
  const returned = awaitReturn(listener, state);

  const login: Partial<Login> = {};
  const provider: OAuthClientProvider = {
    ...gatherLogin(server, login),
    clientMetadataUrl: client_metadata_url,
    redirectUrl,
    clientMetadata: {
      client_name: "Perdure",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => state,
    redirectToAuthorization(page) {
      if (!/^https?:$/.test(page.protocol)) throw new Error("its login page is not a web address");
      visit(page);
    },
  };

  const challenge = await readChallenge(server);
  const serverUrl = endpointOf(server).url;
  const options = {
    ...challenge,
    scope: computeScopeUnion(scope ?? challenge.scope, wantedScope),
    serverUrl,
    fetchFn: fetchForOAuth(server.env),
  };
  await auth(provider, options).catch(async (error: unknown) => {
    if (!(error instanceof IssuerMismatchError)) throw error;
    // A server of revision 2025-03-26 describes its login at its root, even when the issuer is at a path below that.
    const { origin } = serverUrl;
    const metadata = await discoverAuthorizationServerMetadata(origin, { ...options, skipIssuerValidation: true });
    if (!metadata?.issuer.startsWith(`${origin}/`)) throw error;
    login.discovery = { authorizationServerUrl: origin, authorizationServerMetadata: metadata };
    await auth(provider, options);
  });
  const query = await returned;
  const authorizationCode = query.get("code");
  if (!authorizationCode) throw new Error(query.get("error_description") ?? query.get("error") ?? "no code came back");
  await auth(provider, { ...options, authorizationCode, iss: query.get("iss") ?? undefined });
  return { ...login, wantedScope } as Login;
}

/** Runs OAuth's authorization code flow, with `visit` showing the person the page. A failure keeps the earlier login. */
export async function logIn(server: ResolvedServer, home: string, visit: (page: URL) => void): Promise<void> {
  const name = `"${oneLine(server.name)}"`;
  if (!server.url) throw new UsageError(`The MCP server ${name} is a local program. Give it credentials in "env".`);
  if (endpointOf(server).headers.authorization || isUnattended(server)) {
    throw new UsageError(`The MCP server ${name} has credentials in its configuration. Remove them to log in instead.`);
  }
  const listener = createServer();
  try {
    const file = loginFile(home, server);
    saveLogin(file, await authorize(server, listener, readLogin(file)?.wantedScope, visit));
  } catch (error) {
    const reason = oneLine(hideSecrets(server, messageOf(Object(error).cause ?? error)), 400);
    throw new UnavailableError(`Cannot log in to ${name}: ${reason}. Check its "url" and "oauth", and try again.`);
  } finally {
    listener.close();
    listener.closeAllConnections();
  }
}
