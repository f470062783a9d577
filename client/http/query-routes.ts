// The routes that look across sessions.
import { z } from "zod";
import { userName } from "../../core/options.ts";
import { SESSION_STATES } from "../../core/session.ts";
import type { ServerContext } from "./context.ts";
import { isOperator, scopeOf } from "./reach.ts";
import { costsReply, decisionsReply, inboxReply, listReply } from "./replies.ts";
import { pageSize } from "./fields.ts";

const page = {
  user: userName.optional().describe("Only this user's."),
  limit: pageSize.default(100),
  after: z.string().optional().describe("The `cursor` of the last row of the page before."),
};
const time = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], "Give a date or a time, as in 2030-01-31T12:00:00Z")
  .transform((text) => new Date(text));
const period = { ...page, since: time.optional(), until: time.optional() };

export function addQueryRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  api.route(
    {
      name: "listSessions",
      method: "get",
      path: "/sessions",
      summary: "List sessions, the most recently used first",
      access: "user",
      query: z.strictObject({
        ...page,
        state: z.enum(SESSION_STATES).optional(),
        search: z.string().max(200).optional().describe("Words in the id, title, prompts or latest reply."),
        scorecard: z.stringbool().optional().describe("Only the sessions that `eval` started, or only the others."),
      }),
      returns: listReply,
    },
    ({ query, caller }) => perdure.list({ ...query, ...scopeOf(context, caller, query.user) }),
  );

  api.route(
    {
      name: "listInbox",
      method: "get",
      path: "/inbox",
      summary: "All that waits for a person, the oldest first. An approver sees every user's approvals",
      access: "user",
      query: z.strictObject({ ...page, bySession: z.stringbool().optional().describe("Only each session's oldest.") }),
      returns: inboxReply,
    },
    ({ query, caller }) => {
      const approver = caller.isApprover && !isOperator(caller) && query.user === undefined;
      return perdure.inbox({ ...query, ...scopeOf(context, caller, query.user), approver });
    },
  );

  api.route(
    {
      name: "listCosts",
      method: "get",
      path: "/costs",
      summary: "What each user's model calls have cost",
      access: "user",
      query: z.strictObject(period),
      returns: costsReply,
    },
    ({ query, caller }) => perdure.costs({ ...query, ...scopeOf(context, caller, query.user) }),
  );

  api.route(
    {
      name: "listDecisions",
      method: "get",
      path: "/decisions",
      summary: "Who decided what, the newest first. An approver sees those in every user's sessions",
      access: "user",
      query: z.strictObject({
        ...period,
        sessionId: z
          .string()
          .regex(/^[\w.-]+$/)
          .optional(),
      }),
      returns: decisionsReply,
    },
    async ({ query, caller }) => {
      if (isOperator(caller) || !caller.isApprover)
        return perdure.decisions({ ...query, ...scopeOf(context, caller, query.user) });
      // What another user was asked, and answered, is no approver's business.
      return (await perdure.decisions({ ...query, allUsers: true })).map((row) =>
        row.kind === "question" && row.user !== caller.user
          ? { ...row, arguments: undefined, answer: undefined, reason: undefined }
          : row,
      );
    },
  );
}
