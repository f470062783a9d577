import { createPrivateKey } from "node:crypto";
import {
  auth,
  createPrivateKeyJwtAuth,
  type extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientProvider,
  requestJwtAuthorizationGrant,
} from "@modelcontextprotocol/client";
import type { Login } from "./logins.ts";
import { endpointOf, type ResolvedServer } from "./resolve.ts";

/** What a server's refusal says: where its authorization is described, and which scope it wants. */
export type Challenge = ReturnType<typeof extractWWWAuthenticateParams>;

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ALGORITHMS: Record<string, string> = {
  rsa: "RS256",
  prime256v1: "ES256",
  secp384r1: "ES384",
  secp521r1: "ES512",
};

/** The parts of the SDK's provider that gather a login, for the client that the settings name if they name one. */
export function gatherLogin(
  { oauth: { client_id, client_secret, issuer } = {} }: ResolvedServer,
  login: Partial<Login>,
): Omit<OAuthClientProvider, "redirectUrl" | "clientMetadata" | "redirectToAuthorization"> {
  let verifier = "";
  if (client_id) login.client = { client_id, client_secret };
  return {
    clientInformation(context): Login["client"] | undefined {
      if (issuer && context && issuer.replace(/\/$/, "") !== context.issuer.replace(/\/$/, "")) {
        throw new Error(`it names the authorization server ${context.issuer}, and "oauth.issuer" names another`);
      }
      return login.client && { issuer: context?.issuer, ...login.client };
    },
    saveClientInformation: (client) => void (login.client = client),
    tokens: () => login.tokens,
    saveTokens: (tokens) => void (login.tokens = tokens),
    discoveryState: () => login.discovery,
    saveDiscoveryState: (discovery) => void (login.discovery = discovery),
    saveResourceUrl: (resource) => void (login.resource = resource),
    codeVerifier: () => verifier,
    saveCodeVerifier: (value) => void (verifier = value),
  };
}

function signWith(pem: string, clientId: string): OAuthClientProvider["addClientAuthentication"] {
  try {
    // A key that was pasted into one line has `\n` for its line ends.
    const key = createPrivateKey(pem.replaceAll("\\n", "\n"));
    const alg = ALGORITHMS[key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? ""];
    const privateKey = key.export({ type: "pkcs8", format: "pem" }).toString();
    if (alg) return createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg });
  } catch {
    // OpenSSL's own words would not help.
  }
  throw new Error('"private_key" is not an RSA or EC key in PEM form, with no passphrase');
}

/**
 * Gets a token with nobody at hand. With `discovery` from an earlier token, the credentials go to the same authorization
 * server as then, whichever one the MCP server names now.
 */
export async function obtainToken(
  server: ResolvedServer,
  { resourceMetadataUrl, scope }: Challenge,
  discovery: Login["discovery"] | undefined,
  fetchFn: FetchLike,
): Promise<Login> {
  const {
    client_id = "",
    private_key,
    id_token,
    idp_token_url = "",
    idp_client_id = "",
    idp_client_secret,
  } = server.oauth ?? {};
  const serverUrl = endpointOf(server).url;
  const login: Partial<Login> = { discovery };

  async function grant(scope: string | undefined): Promise<Record<string, string>> {
    if (!id_token) return { grant_type: "client_credentials" };
    const { jwtAuthGrant } = await requestJwtAuthorizationGrant({
      tokenEndpoint: idp_token_url,
      idToken: id_token,
      clientId: idp_client_id,
      clientSecret: idp_client_secret,
      audience: login.discovery?.authorizationServerMetadata?.issuer ?? login.discovery?.authorizationServerUrl ?? "",
      resource: login.resource ?? serverUrl,
      scope,
      fetchFn,
    });
    return { grant_type: JWT_BEARER, assertion: jwtAuthGrant };
  }

  const provider: OAuthClientProvider = {
    ...gatherLogin(server, login),
    sdkLogger: {},
    redirectUrl: undefined,
    redirectToAuthorization() {},
    clientMetadata: { redirect_uris: [] },
    addClientAuthentication: private_key ? signWith(private_key, client_id) : undefined,
    prepareTokenRequest: async (scope) => new URLSearchParams({ ...(await grant(scope)), ...(scope && { scope }) }),
  };
  await auth(provider, { serverUrl, resourceMetadataUrl, scope, fetchFn });
  // The secret is in the settings, and needs no copy.
  return { ...login, client: { client_id } } as Login;
}
