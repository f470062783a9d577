// The routes that look ahead of a script, or make up for one that failed.
import { z } from "zod";
import type { ServerContext } from "./context.ts";
import { HttpError, inConflict } from "./errors.ts";
import { byOf } from "./reach.ts";
import { planReply, requestReply, uncertainCallReply } from "./replies.ts";
import { turnFields, turnOptionsFor } from "./turn-options.ts";
import { decidedBy, jsonValue, scriptFields } from "./fields.ts";

export function addScriptRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  api.route(
    {
      name: "planScript",
      method: "post",
      path: "/plans",
      summary: "Say what a script would do, changing nothing",
      access: "user",
      body: z.strictObject({ ...scriptFields, settings: turnFields.settings }),
      returns: planReply,
    },
    async ({ body, caller }) => {
      const options = await turnOptionsFor(context, caller, body, undefined);
      const { yes: _yes, by: _by, output: _output, mentions: _mentions, downloads: _downloads, ...host } = options;
      return perdure.planScript(body.script, { ...host, language: body.language, input: body.input });
    },
  );

  api.route(
    {
      name: "showPlan",
      method: "get",
      path: "/sessions/:id/plan",
      summary: "Show all that the script which waits for approval is about to do",
      access: "reviewer",
      query: z.strictObject({ request: z.string().optional().describe("One of its approvals. Default: the oldest.") }),
      returns: planReply,
    },
    ({ sessionId, query }) => inConflict(perdure.plan(sessionId, query)),
  );

  api.route(
    {
      name: "showRequest",
      method: "get",
      path: "/sessions/:id/requests/:request",
      summary: "Show a pending request with its arguments and preview whole",
      access: "reviewer",
      returns: requestReply,
    },
    async ({ sessionId, params: { request = "" }, isOwner }) => {
      const whole = await inConflict(perdure.request(sessionId, request));
      if (isOwner || whole.kind === "approval") return whole;
      throw new HttpError(403, "That is a question, which only the session's own user can see.");
    },
  );

  api.route(
    {
      name: "resolve",
      method: "post",
      path: "/sessions/:id/resolve",
      summary: "Say what became of a call that may or may not have taken effect",
      access: "approver",
      body: z.strictObject({
        call: z.string().optional().describe("Its id. Default: the oldest."),
        done: z.boolean().optional(),
        value: jsonValue.optional().describe("With `done`: its result."),
        retry: z.boolean().optional(),
        by: decidedBy,
      }),
      returns: uncertainCallReply,
    },
    ({ sessionId, body, caller }) => inConflict(perdure.resolve(sessionId, { ...body, by: byOf(caller, body.by) })),
  );
}
