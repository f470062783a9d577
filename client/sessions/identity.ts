import { isDeepStrictEqual } from "node:util";
import { UsageError } from "../../core/errors.ts";
import type { Identity } from "../../core/session.ts";

/** A later turn may leave out the user and the context, as an operator's does. It cannot name others. */
export function checkIdentity(session: Identity & { id: string }, { user, context }: Identity, kind = "session"): void {
  if (user !== undefined && user !== session.user) {
    const owner = session.user === undefined ? "was started with no user" : "belongs to another user";
    throw new UsageError(`The ${kind} ${session.id} ${owner}. Make a new ${kind} for this one.`);
  }
  if (context !== undefined && !isDeepStrictEqual(JSON.parse(JSON.stringify(context)), session.context)) {
    throw new UsageError(
      `The ${kind} ${session.id} keeps the context that it started with. Leave out "context", or make a new ${kind}.`,
    );
  }
}
