// What a person types in reply to a request, in the chat and in commands.

import type { PendingRequest } from "../../core/session.ts";
import type { Perdure } from "../index.ts";

/** What a typed line does to a request. Undefined if it is no answer to it. */
export function readReply(
  line: string,
  { id: request, kind, ...rest }: PendingRequest,
): ((perdure: Perdure, sessionId: string) => Promise<unknown>) | undefined {
  if (kind === "question")
    return line || "url" in rest ? (perdure, id) => perdure.answer(id, line, { request }) : undefined;
  const refusal = /^no?(?:[\s,:.]+(.*))?$/is.exec(line);
  if (refusal) return (perdure, id) => perdure.deny(id, { request, reason: refusal[1] });
  if (isYes(line)) return (perdure, id) => perdure.approve(id, { request });
  if (/^a(lways)?$/i.test(line)) return (perdure, id) => perdure.approve(id, { request, always: true });
  if (/^all$/i.test(line)) return (perdure, id) => perdure.approve(id, { all: true });
  if (/^none$/i.test(line)) return (perdure, id) => perdure.deny(id, { all: true });
  return undefined;
}

export function isYes(line: string): boolean {
  return /^y(es)?$/i.test(line);
}
