import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { isUnattended } from "../../settings/mcp.ts";
import { replaceFile } from "../files/replace-file.ts";
import { makePrivateFolder } from "../paths.ts";
import { sha256 } from "../sha256.ts";
import { endpointOf, type ResolvedServer } from "./resolve.ts";

/** A server's tokens, with all that is needed to renew them. */
export interface Login {
  client: StoredOAuthClientInformation;
  tokens: StoredOAuthTokens;
  discovery: OAuthDiscoveryState;
  resource?: string;
  /** The scope to ask for from now on, once the server has refused a call for the lack of it. */
  wantedScope?: string;
}

const loginShape = z.looseObject({
  client: z.looseObject({ client_id: z.string() }),
  tokens: z.looseObject({ access_token: z.string() }),
  discovery: z.looseObject({ authorizationServerUrl: z.string() }),
});

/**
 * Named by the address, so that a token never goes to another server that took over the name. A worker's own token is
 * also named by its credentials, so that no session uses a token that its own would not get. A user's is theirs alone.
 */
export function loginFile(home: string, server: ResolvedServer): string {
  const key = endpointOf(server).url.href + (isUnattended(server) ? JSON.stringify(server.oauth) : "");
  const owned = server.user === undefined ? key : JSON.stringify([server.user, key]);
  return join(home, "mcp", `${sha256(owned).slice(0, 32)}.json`);
}

/** A damaged file counts as none, since the remedy is the same: log in. */
export function readLogin(file: string): Login | undefined {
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
