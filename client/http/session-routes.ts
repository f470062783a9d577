import { z } from "zod";
import type { SessionEvent } from "../../core/events.ts";
import type { PendingRequest } from "../../core/session.ts";
import { NO_USAGE } from "../../core/usage.ts";
import type { TurnResult } from "../index.ts";
import type { ServerContext } from "./context.ts";
import { HttpError, inConflict } from "./errors.ts";
import { type Access, byOf, isOperator } from "./reach.ts";
import { decisionReply, detailsReply, eventsReply, turnReply } from "./replies.ts";
import { eventPosition, numbered, sendEvents } from "./sse.ts";
import { decidedBy, jsonValue, pageSize } from "./fields.ts";

const decision = {
  request: z.string().optional().describe("The id of a pending request. Default: the oldest."),
  by: decidedBy,
};
const choice = {
  ...decision,
  request: z
    .union([z.string(), z.array(z.string()).min(1)])
    .optional()
    .describe("The ids of pending requests. Default: the oldest."),
  all: z.boolean().optional().describe("Every request that is pending now."),
};
const approval = z.strictObject({
  ...choice,
  always: z.boolean().optional().describe("Also approve such calls for the rest of the session."),
  server: z.boolean().optional().describe("The same for all tools of the call's MCP server."),
  plan: z.string().optional().describe("The id of a plan that waits. Grants its firm calls."),
  strike: z.array(z.int().min(0)).optional().describe("With `plan`: the indexes of calls to deny."),
});

export function addSessionRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  api.route(
    {
      name: "showSession",
      method: "get",
      path: "/sessions/:id",
      summary: "Show a session",
      access: "owner",
      returns: detailsReply,
    },
    async ({ sessionId, caller }) => ({
      ...(await perdure.show(sessionId)),
      ...(!isOperator(caller) && { uiUrl: null }),
    }),
  );

  api.route(
    {
      name: "readEvents",
      method: "get",
      path: "/sessions/:id/events",
      summary: "Follow a session's log, or read a page of it as JSON",
      access: "owner",
      query: z.strictObject({
        after: eventPosition.optional().describe("The last event already seen. Last-Event-ID wins over it."),
        follow: z.enum(["true", "false"]).optional().describe("Default: true, unless Accept asks only for JSON."),
        limit: pageSize.default(1000).describe("For JSON."),
      }),
      headers: z.object({ "last-event-id": eventPosition.optional() }),
      returns: eventsReply,
      streams: "The session's events, across turns, each with its `seq` as its id.",
    },
    async ({ sessionId: id, query, headers, http }) => {
      const after = headers["last-event-id"] ?? query.after ?? 0;
      const accept = http.req.header("accept") ?? "";
      const wantsJson = accept.includes("application/json") && !accept.includes("text/event-stream");
      if (query.follow ? query.follow === "true" : !wantsJson)
        return sendEvents(http, (signal) =>
          numbered(perdure.events(id, { after, follow: true, signal }), after, after),
        );
      const page: SessionEvent[] = [];
      for await (const event of perdure.events(id, { after })) if (page.push(event) === query.limit) break;
      return page;
    },
  );

  const stops = { cancel: "Stop the turn and keep the session", pause: "Let running calls finish and start no more" };
  for (const name of ["cancel", "pause"] as const) {
    api.route(
      {
        name,
        method: "post",
        path: `/sessions/:id/${name}`,
        summary: stops[name],
        access: "owner",
        returns: turnReply,
      },
      ({ sessionId }) => perdure[name](sessionId),
    );
  }

  const addDecision = <Body extends { by?: string }>(
    { name, summary, access }: { name: string; summary: string; access: Access },
    body: z.ZodType<Body>,
    decide: (id: string, body: Body, isOwner: boolean) => Promise<PendingRequest[]>,
  ): void =>
    api.route(
      { name, method: "post", path: `/sessions/:id/${name}`, summary, access, body, returns: decisionReply },
      async ({ sessionId, body, caller, isOwner }) => {
        const settled = await inConflict(decide(sessionId, { ...body, by: byOf(caller, body.by) }, isOwner));
        const turn = await perdure.result(sessionId);
        return { ...(isOwner ? turn : forApprover(turn)), settled: settled.map((request) => request.id) };
      },
    );

  addDecision({ name: "approve", summary: "Approve calls, or a plan", access: "approver" }, approval, (id, body) =>
    perdure.approve(id, body),
  );

  const reason = z.string().optional().describe("Passed on to the script.");
  addDecision(
    { name: "deny", summary: "Deny a call or a question", access: "reviewer" },
    z.strictObject({ ...choice, reason }),
    async (id, body, isOwner) => {
      if (isOwner) return perdure.deny(id, body);
      // A question is for its own user alone.
      const approvals = new Set(forApprover(await perdure.result(id)).pending.map((request) => request.id));
      const request = [body.request ?? [...approvals].slice(0, body.all ? undefined : 1)].flat();
      if (request.length > 0 && request.every((each) => approvals.has(each)))
        return perdure.deny(id, { ...body, request });
      throw new HttpError(409, "No such approval is pending. Someone else may have settled it.");
    },
  );

  const answer = jsonValue.nonoptional().describe("Text, or JSON that fits the question's schema.");
  addDecision(
    { name: "answer", summary: "Answer a question", access: "owner" },
    z.strictObject({ ...decision, answer }),
    (id, { answer, ...options }) => perdure.answer(id, answer, options),
  );
}

/** Of another user's turn, an approver sees only its state and the calls that wait for approval. */
function forApprover({ sessionId, state, pending }: TurnResult): TurnResult {
  const blank = { text: "", value: null, error: null, reason: null, pauseCause: null, usage: NO_USAGE };
  return { sessionId, state, ...blank, pending: pending.filter(({ kind }) => kind === "approval") };
}
