// The routes that read a session's past, branch it, take it back or erase it.
import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import type { ServerContext } from "./context.ts";
import { HttpError, inConflict } from "./errors.ts";
import { idFor, isOperator } from "./reach.ts";
import { callReply, messagesReply, rewindReply } from "./replies.ts";
import { pageSize } from "./fields.ts";

const count = z.int().min(1);

export function addHistoryRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  api.route(
    {
      name: "listMessages",
      method: "get",
      path: "/sessions/:id/messages",
      summary: "The prompts and answers of each turn, whole and in order",
      access: "owner",
      query: z.strictObject({
        after: z.coerce.number().int().min(0).optional().describe("The number of the last turn already seen."),
        limit: pageSize.optional().describe("How many turns. Default: all."),
      }),
      returns: messagesReply,
    },
    ({ sessionId, query }) => perdure.messages(sessionId, query),
  );

  api.route(
    {
      name: "showCall",
      method: "get",
      path: "/sessions/:id/calls/:call",
      summary: "A call's arguments and result, whole",
      access: "owner",
      returns: callReply,
    },
    ({ sessionId, params: { call = "" } }) =>
      perdure.call(sessionId, call).catch((error: unknown) => {
        throw error instanceof UsageError ? new HttpError(404, error.message) : error;
      }),
  );

  api.route(
    {
      name: "fork",
      method: "post",
      path: "/sessions/:id/fork",
      summary: "Start an independent session with this one's past",
      access: "owner",
      body: z.strictObject({
        turn: count.optional().describe("The last turn to keep. Default: the last one that has finished."),
        id: z.string().min(1).max(100).optional().describe("The fork's id. For a user, the id is made from it."),
      }),
      returns: z.object({ sessionId: z.string() }),
    },
    ({ sessionId, body: { turn, id }, caller }) => {
      const chosen = id === undefined || isOperator(caller) ? id : idFor(context, caller, "fork", id);
      return inConflict(perdure.fork(sessionId, { turn, id: chosen }));
    },
  );

  api.route(
    {
      name: "rewind",
      method: "post",
      path: "/sessions/:id/rewind",
      summary: "Take back turns, with their file changes",
      access: "owner",
      body: z.strictObject({
        turns: count.optional().describe("Default: 1."),
        undo: z
          .union([z.boolean(), count])
          .optional()
          .describe("Takes back a rewind: the latest, or one by its number."),
        force: z.boolean().optional().describe("Also takes back files that someone else has changed since."),
        dryRun: z.boolean().optional().describe("Only says what it would do."),
        step: z.int().min(0).optional().describe("From a dry run. It is refused if the session has moved on since."),
      }),
      returns: rewindReply,
    },
    ({ sessionId, body }) => inConflict(perdure.rewind(sessionId, body)),
  );

  api.route(
    {
      name: "deleteSession",
      method: "delete",
      path: "/sessions/:id",
      summary: "Stop a session and erase it. Its workspace stays",
      access: "owner",
      returns: z.object({ sessionId: z.string(), warning: z.string().optional() }),
    },
    // A user must not be able to blank the record of what was approved for them.
    ({ sessionId, caller }) => inConflict(perdure.delete(sessionId, { keepDecisions: !isOperator(caller) })),
  );
}
