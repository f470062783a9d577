import { createRemoteJWKSet, type JWTPayload, jwtVerify, type JWTVerifyGetKey } from "jose";
import { z } from "zod";
import { codeOf, messageOf, rootCause, UnavailableError, UsageError } from "../../core/errors.ts";
import { userName } from "../../core/options.ts";
import { oneLine } from "../../core/text.ts";
import { HttpError } from "./errors.ts";
import type { JwtOptions, VerifiedUser } from "./options.ts";

const TIMEOUT_MS = 10_000;
/** The issuer's clock may be a little ahead. */
const CLOCK_TOLERANCE_SECONDS = 5;
/** Faults of finding a key that are the token's, and not the issuer's. */
const NO_KEY_FOR_TOKEN = new Set<unknown>([
  "ERR_JWKS_NO_MATCHING_KEY",
  "ERR_JWKS_MULTIPLE_MATCHING_KEYS",
  "ERR_JOSE_NOT_SUPPORTED",
]);

/** Whoever could change the keys on their way could sign in as anyone. */
function trustedUrl(text: string, what: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isLocal = url?.protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if (url && (url.protocol === "https:" || isLocal)) return url;
  throw new UsageError(`The ${what} "${oneLine(text)}" must be an https URL, or an http one on this machine.`);
}

async function discoverKeys(issuer: string): Promise<string> {
  const url = `${trustedUrl(issuer, "issuer").href.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const read = async (): Promise<{ issuer: string; jwks_uri: string }> => {
    const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const parsed = z.object({ issuer: z.string(), jwks_uri: z.string() }).safeParse(await response.json());
    if (!parsed.success) throw new Error('it has no "issuer" and "jwks_uri"');
    return parsed.data;
  };
  const found = await read().catch((error: unknown): never => {
    const cause = oneLine(messageOf(rootCause(error)));
    throw new UnavailableError(`Cannot read ${url}: ${cause}. Check the issuer, or give the URL of its keys.`);
  });
  if (found.issuer === issuer) return found.jwks_uri;
  throw new UsageError(`The issuer calls itself "${oneLine(found.issuer)}". Give it exactly so, as its tokens do.`);
}

/** Some issuers name a claim by a URL, with dots in it. Others nest theirs. */
function claimAt(claims: JWTPayload, name: string): unknown {
  return claims[name] ?? name.split(".").reduce<unknown>((inner, key) => Object(inner)[key], claims);
}

function rolesIn(claim: unknown): string[] {
  if (typeof claim === "string") return claim.split(" ");
  return Array.isArray(claim) ? claim.filter((role) => typeof role === "string") : [];
}

/** Fetches the issuer's keys now, and again when they are old or a token names a new one. */
export async function createVerifier(options: JwtOptions): Promise<(token?: string) => Promise<VerifiedUser>> {
  const { issuer, audience, jwksUrl, userClaim = "sub", rolesClaim = "roles" } = options;
  const url = trustedUrl(jwksUrl ?? (await discoverKeys(issuer)), "address of the issuer's keys");
  const keys = createRemoteJWKSet(url, { timeoutDuration: TIMEOUT_MS });
  const unavailable = (error: unknown): never => {
    if (NO_KEY_FOR_TOKEN.has(codeOf(error))) throw error;
    const cause = oneLine(messageOf(rootCause(error)));
    throw new UnavailableError(`Cannot get the issuer's keys from ${url.href}: ${cause}. Check that it is up.`);
  };
  await keys.reload().catch(unavailable);
  const keyFor: JWTVerifyGetKey = (header, token) => keys(header, token).catch(unavailable);
  const rules = { issuer, audience, requiredClaims: ["exp"], clockTolerance: CLOCK_TOLERANCE_SECONDS };

  return async (token): Promise<VerifiedUser> => {
    if (token === undefined) throw new HttpError(401, 'The token is missing. Send "Authorization: Bearer JWT".');
    const { payload: claims } = await jwtVerify(token, keyFor, rules).catch((error: unknown): never => {
      if (error instanceof UnavailableError) throw error;
      const cause = codeOf(error) === "ERR_JWT_EXPIRED" ? "it has expired" : oneLine(messageOf(error));
      throw new HttpError(401, `The token was refused: ${cause}. Sign in again.`);
    });
    const user = userName.safeParse(claimAt(claims, userClaim));
    if (!user.success) throw new HttpError(401, `The token was refused: its claim "${userClaim}" names no user.`);
    return { user: user.data, roles: rolesIn(claimAt(claims, rolesClaim)), claims };
  };
}
