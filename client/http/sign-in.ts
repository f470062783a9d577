// Who sent a request. What they may then do is in reach.ts.
import { z } from "zod";
import { userName } from "../../core/options.ts";
import { bearerOf, checkToken, isToken } from "./access.ts";
import { HttpError } from "./errors.ts";
import type { HandlerOptions, SignedInUser } from "./options.ts";

export interface Caller extends Pick<SignedInUser, "context" | "secrets"> {
  /** Missing for the operator, who has sent the token. */
  user: string | undefined;
  isApprover: boolean;
}

/** Throws a 401 for a request from nobody. */
export type SignIn = (request: Request) => Promise<Caller>;

export const OPERATOR: Caller = { user: undefined, isApprover: true };

// A missing name must never pass, since a caller without one is the operator.
const signedIn = z.object({
  user: userName,
  roles: z.array(z.string()).optional(),
  context: z.json().optional(),
  secrets: z.record(z.string(), z.string()).optional(),
});

export async function createSignIn(options: HandlerOptions): Promise<SignIn> {
  const { token, jwt, authenticate, approverRole = "approver" } = options;
  const verify = jwt && (await (await import("./jwt.ts")).createVerifier(jwt));
  return async (request): Promise<Caller> => {
    const authorization = request.headers.get("authorization") ?? undefined;
    if (token !== undefined && !verify && !authenticate) checkToken(authorization, token);
    if (token !== undefined && isToken(authorization, token)) return OPERATOR;
    const verified = await verify?.(bearerOf(authorization));
    const found = authenticate ? await authenticate(request, verified) : verified;
    if (!found) throw new HttpError(401, "You are not signed in. Sign in, and try again.");
    const parsed = signedIn.safeParse(found);
    if (!parsed.success) throw new Error(`"authenticate" gave no valid user. ${z.prettifyError(parsed.error)}`);
    const { roles = [], ...identity } = parsed.data;
    return { ...identity, isApprover: roles.includes(approverRole) };
  };
}
