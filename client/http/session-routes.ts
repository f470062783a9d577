import { z } from "zod";
import type { SessionEvent } from "../../core/events.ts";
import type { Json } from "../../core/json.ts";
import type { PendingRequest } from "../../core/session.ts";
import { servedId, type ServerContext } from "./context.ts";
import { inConflict } from "./errors.ts";
import { decisionReply, detailsReply, eventsReply, listReply, turnReply } from "./replies.ts";
import { eventPosition, numbered, sendEvents } from "./sse.ts";

const limit = z.coerce.number().int().min(1).max(10_000);
const decision = {
  request: z.string().optional().describe("The id of a pending request. Default: the oldest."),
  by: z.string().min(1).max(200).default("http").describe("Recorded with the decision."),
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
  const { api, perdure, workspace } = context;
  const idOf = (params: Record<string, string>): Promise<string> => servedId(context, params.id);

  api.route(
    {
      name: "listSessions",
      method: "get",
      path: "/sessions",
      summary: "List the workspace's sessions, the most recently used first",
      query: z.strictObject({ limit: limit.default(100) }),
      returns: listReply,
    },
    ({ query }) => perdure.list({ workspace, limit: query.limit }),
  );

  api.route(
    { name: "showSession", method: "get", path: "/sessions/:id", summary: "Show a session", returns: detailsReply },
    async ({ params }) => perdure.show(await idOf(params)),
  );

  api.route(
    {
      name: "readEvents",
      method: "get",
      path: "/sessions/:id/events",
      summary: "Follow a session's log, or read a page of it as JSON",
      query: z.strictObject({
        after: eventPosition.optional().describe("The last event already seen. Last-Event-ID wins over it."),
        follow: z.enum(["true", "false"]).optional().describe("Default: true, unless Accept asks only for JSON."),
        limit: limit.default(1000).describe("For JSON."),
      }),
      headers: z.object({ "last-event-id": eventPosition.optional() }),
      returns: eventsReply,
      streams: "The session's events, across turns, each with its `seq` as its id.",
    },
    async ({ params, query, headers, http }) => {
      const id = await idOf(params);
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
      { name, method: "post", path: `/sessions/:id/${name}`, summary: stops[name], returns: turnReply },
      async ({ params }) => perdure[name](await idOf(params)),
    );
  }

  const addDecision = <Body>(
    name: string,
    summary: string,
    body: z.ZodType<Body>,
    decide: (id: string, body: Body) => Promise<PendingRequest[]>,
  ): void =>
    api.route(
      { name, method: "post", path: `/sessions/:id/${name}`, summary, body, returns: decisionReply },
      async ({ params, body }) => {
        const id = await idOf(params);
        const settled = await inConflict(decide(id, body));
        const turn = await perdure.result(id);
        return { ...turn, settled: settled.map((request) => request.id) };
      },
    );

  addDecision("approve", "Approve calls, or a plan", approval, (id, body) => perdure.approve(id, body));
  const reason = z.string().optional().describe("Passed on to the script.");
  addDecision("deny", "Deny a call or a question", z.strictObject({ ...choice, reason }), (id, body) =>
    perdure.deny(id, body),
  );
  const answer = z.unknown().nonoptional().describe("Text, or JSON that fits the question's schema.");
  addDecision("answer", "Answer a question", z.strictObject({ ...decision, answer }), (id, { answer, ...options }) =>
    perdure.answer(id, answer as Json, options),
  );
}
