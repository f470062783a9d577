import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { oneLine } from "../../core/text.ts";
import type { Json, SettingsOptions } from "../index.ts";

export interface SignedInUser {
  /** A name that never changes and is never given to another, since sessions and files belong to it. */
  user: string;
  /** The approver's role lets them approve calls: their own, and every other user's. */
  roles?: readonly string[];
  /** For the tools of the sessions that they start. */
  context?: Json;
  /** For the tools of the turns that they start. */
  secrets?: Record<string, string>;
}

/** What a JWT said, once it has passed every check. */
export interface VerifiedUser {
  user: string;
  roles: string[];
  claims: Record<string, unknown>;
}

/** Says who sent a request, or gives nothing to refuse it. With `jwt`, it sees only requests whose token is good. */
export type Authenticate = (
  request: Request,
  verified?: VerifiedUser,
) => SignedInUser | null | undefined | Promise<SignedInUser | null | undefined>;

export interface JwtOptions {
  /** Exactly as tokens have it in `iss`. */
  issuer: string;
  audience: string;
  /** Default: the one that the issuer's OpenID configuration names. */
  jwksUrl?: string;
  /** Default: `sub`. */
  userClaim?: string;
  /** A claim's name, or a path such as `realm_access.roles`. Default: `roles`. */
  rolesClaim?: string;
}

export interface HandlerOptions extends Omit<SettingsOptions, "project"> {
  /** Whoever sends it is the operator, who reaches all that is served. */
  token?: string;
  jwt?: JwtOptions;
  authenticate?: Authenticate;
  /** Default: `approver`. */
  approverRole?: string;
  /** The folder that holds a workspace for each user. Default: `workspaces` in the home of the store's first server. */
  workspaces?: string;
  /** Requests a minute for each user. 0 means no limit. Default: 600. */
  rateLimit?: number;
  /** Other sites whose pages may call it, such as `https://app.example.com`. */
  origins?: string[];
  /** Where it is mounted, such as `/agent`. */
  basePath?: string;
  /** In the turns of the operator and of approvers, approve all that policy does not deny. */
  yes?: boolean;
}

const text = z.string().min(1);
const callback = z.custom((value) => typeof value === "function", "expected a function");

const FIELDS = {
  workspace: text,
  configFile: text,
  mcpConfig: text,
  settings: z.looseObject({}),
  confirmTrust: callback,
  token: z.string().regex(/^[!-~]+$/, "expected one word of printable ASCII"),
  jwt: z
    .strictObject({ jwksUrl: text, userClaim: text, rolesClaim: text })
    .partial()
    .extend({ issuer: text, audience: text }),
  authenticate: callback,
  approverRole: text,
  workspaces: text,
  rateLimit: z.int().min(0),
  origins: z.array(text),
  basePath: z.string().regex(/^(\/[\w.~-]+)*\/?$/, "expected a path such as /agent"),
  yes: z.boolean(),
} satisfies Record<keyof HandlerOptions, z.ZodType>;

export function checkHandlerOptions(given: HandlerOptions): HandlerOptions {
  const options = checkOptions(FIELDS, given);
  if (!options.token && !options.jwt && !options.authenticate)
    throw new UsageError('Nobody could sign in. Give "authenticate", "jwt" or "token".');
  return { ...options, origins: options.origins?.map(originOf), basePath: options.basePath?.replace(/\/$/, "") };
}

/** As a browser writes it. */
function originOf(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.host && !given.includes("*") && /^\/?$/.test(url.pathname)) return `${url.protocol}//${url.host}`;
  throw new UsageError(`"${oneLine(given)}" is no origin. Name each site whole, as in https://app.example.com.`);
}
