// What a person types in reply to a request, in the chat and in commands.

import { UsageError } from "../../core/errors.ts";
import type { PendingRequest } from "../../core/session.ts";
import type { Perdure } from "../index.ts";

/** No plan is longer. */
const MAX_CALL_NUMBER = 100_000;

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
  const scopes = /^a(?:lways)?((?:\s+(?:project|server))*)$/.exec(line.toLowerCase())?.[1];
  if (scopes === undefined) return undefined;
  const scope = { project: scopes.includes("project"), server: scopes.includes("server") };
  return (perdure, id) => perdure.approve(id, { request, always: true, ...scope });
}

/** `2,4-6`, counted from 1 as a plan shows them, as indexes from 0. */
export function readCallNumbers(text: string): number[] {
  const parts = text
    .split("-")
    .map((side) => side.trim())
    .join("-")
    .split(/[\s,]+/);
  let count = 0;
  return parts.flatMap((part) => {
    const [, first = "0", last = first] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
    const [from, to] = [Number(first), Number(last)];
    // The total is bounded too, since a range may be given any number of times.
    if (from < 1 || to < from || to > MAX_CALL_NUMBER || (count += to - from + 1) > MAX_CALL_NUMBER)
      throw new UsageError("Name the calls to strike out by their numbers in the plan, such as 2,4-6.");
    return Array.from({ length: to - from + 1 }, (_, offset) => from - 1 + offset);
  });
}

export function isNo(line: string): boolean {
  return /^no?$/i.test(line);
}

export function isYes(line: string): boolean {
  return /^y(es)?$/i.test(line);
}
