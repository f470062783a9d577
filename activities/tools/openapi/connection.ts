// Where one session's calls of an API go. Credentials go to one origin, which a document from the web cannot choose.
import { isJsonObject } from "../../../core/json.ts";
import type { ApiSettings } from "../../../core/settings/openapi.ts";
import { oneLine } from "../../../core/text.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { parseUrl } from "../web/request.ts";
import type { Credentials } from "./credentials.ts";
import { type ApiDocument, resolve } from "./document.ts";
import { firstServer } from "./endpoints.ts";
import type { Operation } from "./operations.ts";
import { swaggerServer } from "./swagger.ts";
import type { Grant, Tokens } from "./tokens.ts";

export interface Connection {
  name: string;
  /** With variables filled in. */
  settings: ApiSettings;
  /** Stands for the settings as they are stored. */
  revision: string;
  secrets: string[];
  base: URL;
  /** The origin that the user stands for. It alone gets credentials, and may be on a private network. */
  trustedOrigin: string;
  grant?: Grant;
  tokens: Tokens;
}

function serverUrl(server: string, address: string): URL | undefined {
  const url = URL.canParse(server, address) && !server.includes("{") ? new URL(server, address) : undefined;
  return url && /^https?:$/.test(url.protocol) && !url.host.includes("*") ? url : undefined;
}

/** `spec` is set for a document from the web. */
export function placeApi(
  settings: ApiSettings,
  document: ApiDocument,
  spec: URL | undefined,
): Pick<Connection, "base" | "trustedOrigin" | "grant"> {
  const { root } = document;
  const named = root.swagger ? swaggerServer(root) : (firstServer(root.servers) ?? "/");
  const base = settings.base_url ? parseUrl(settings.base_url) : serverUrl(named, document.address);
  if (!base) throw new Error(`The document names no server's full address (${oneLine(named)}). Set "base_url".`);
  const trustedOrigin = settings.base_url || !spec ? base.origin : spec.origin;
  const { headers, query, oauth } = settings;
  if (base.origin !== trustedOrigin && (oauth || Object.keys({ ...headers, ...query }).length > 0)) {
    throw new Error(
      `The document names a server at another origin than its own. If the credentials are meant for it, set "base_url" to ${oneLine(base.href)}.`,
    );
  }
  const grant = oauth && { ...oauth, token_url: oauth.token_url ?? tokenUrlOf(document, base) };
  return { base, trustedOrigin, grant };
}

function tokenUrlOf(document: ApiDocument, base: URL): string {
  const field = (holder: unknown, name: string): unknown =>
    isJsonObject(holder) ? resolve(document, holder[name]) : undefined;
  const { root } = document;
  const schemes = field(root, "securityDefinitions") ?? field(field(root, "components"), "securitySchemes");
  const named = Object.keys(schemes ?? {})
    .map((name) => field(schemes, name))
    .map((scheme) =>
      field(scheme, "flow") === "application" ? scheme : field(field(scheme, "flows"), "clientCredentials"),
    )
    .map((flow) => field(flow, "tokenUrl"))
    .find((url): url is string => typeof url === "string" && URL.canParse(url, base.href));
  if (named === undefined) throw new Error('The document names no address for tokens. Set "oauth.token_url".');
  const url = new URL(named, base);
  if (url.origin === base.origin) return url.href;
  throw new Error(
    `The document gets tokens from another origin than the API's. If the secret is meant for it, set "oauth.token_url" to ${oneLine(url.href)}.`,
  );
}

/** `base_url` holds for every operation. Without it, one may name a server of its own. */
export function baseOf({ server }: Operation, { base, settings }: Connection, document: ApiDocument): URL {
  if (server === undefined || settings.base_url) return base;
  return serverUrl(server, document.address) ?? serverUrl(server, base.href) ?? base;
}

/** With a token, if there is a grant. `rejected` is one that the API has just refused. */
export async function credentialsOf(
  { settings, grant, tokens }: Pick<Connection, "settings" | "grant" | "tokens">,
  session: SessionContext,
  rejected?: string,
): Promise<Credentials & { token?: string }> {
  const { headers, query } = settings;
  const token = grant && (await tokens.get(grant, session, rejected));
  return { query, headers: token ? { ...headers, authorization: `Bearer ${token}` } : headers, token };
}
