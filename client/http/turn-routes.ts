import { z } from "zod";
import { promptSchema as prompt, type TurnOptions } from "../index.ts";
import type { ServerContext } from "./context.ts";
import { HttpError } from "./errors.ts";
import { amendPreviewReply, turnReply } from "./replies.ts";
import type { Caller } from "./sign-in.ts";
import { eventPosition, type Message, numbered, sendEvents } from "./sse.ts";
import { type TurnFields, turnFields, turnOptionsFor } from "./turn-options.ts";
import { detach, keyHeader, resultFor, scriptFields } from "./fields.ts";

const sessionId = z.string().optional().describe("Continues this session instead of starting one.");
const promptBody = z.strictObject({ prompt, sessionId, detach, ...turnFields });

/** The routes that run a turn. A client that disconnects stops following its turn, and does not cancel it. */
export function addTurnRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  const optionsFor = async (
    caller: Caller,
    body: TurnFields & { sessionId?: string },
    { "idempotency-key": idempotencyKey }: z.output<typeof keyHeader>,
  ): Promise<TurnOptions> => ({ ...(await turnOptionsFor(context, caller, body, body.sessionId)), idempotencyKey });

  api.route(
    {
      name: "chat",
      method: "post",
      path: "/chat",
      summary: "Run a prompt until its turn ends, pauses or waits for a person",
      access: "user",
      body: promptBody,
      headers: keyHeader,
      returns: turnReply,
    },
    async ({ caller, body, headers, signal }) =>
      resultFor(await perdure.start(body.prompt, await optionsFor(caller, body, headers)), body, signal),
  );

  api.route(
    {
      name: "streamChat",
      method: "post",
      path: "/chat/stream",
      summary: "Run a prompt and stream its events",
      access: "user",
      body: promptBody,
      headers: keyHeader.extend({ "last-event-id": eventPosition.optional() }),
      streams: "`accepted` with the session's id, the turn's events, then `result` with the turn.",
    },
    async ({ caller, body, headers, http }) => {
      const after = headers["last-event-id"];
      if (after !== undefined && headers["idempotency-key"] === undefined) {
        throw new HttpError(
          400,
          "Last-Event-ID without an Idempotency-Key would run the prompt again. Resume with GET /sessions/ID/events.",
        );
      }
      const turn = await perdure.start(body.prompt, await optionsFor(caller, body, headers));
      return sendEvents(http, async function* (signal): AsyncGenerator<Message> {
        yield { event: "accepted", data: { sessionId: turn.sessionId } };
        if (!body.detach) yield* numbered(turn.events({ signal }), after);
        yield { event: "result", data: await turn.result({ signal: AbortSignal.abort() }) };
      });
    },
  );

  api.route(
    {
      name: "runScript",
      method: "post",
      path: "/sessions",
      summary: "Run a script with no model",
      access: "user",
      body: z.strictObject({
        ...scriptFields,
        name: z.string().optional().describe("The session's title."),
        sessionId,
        detach,
        ...turnFields,
      }),
      headers: keyHeader,
      returns: turnReply,
    },
    async ({ caller, body, headers, signal }) => {
      const script = { language: body.language, input: body.input, name: body.name };
      const turn = await perdure.startScript(body.script, { ...(await optionsFor(caller, body, headers)), ...script });
      return resultFor(turn, body, signal);
    },
  );

  api.route(
    {
      name: "amend",
      method: "post",
      path: "/sessions/:id/amend",
      summary: "Run a fixed script in place of the one that failed, repeating nothing",
      access: "owner",
      body: z.strictObject({
        ...scriptFields,
        input: scriptFields.input.describe("Default: that of the script which is amended."),
        force: z.boolean().optional().describe("Goes ahead even if a recorded effect is no longer asked for."),
        dryRun: z.boolean().optional().describe("Only says what would be reused, run again, new and no longer made."),
        detach,
        ...turnFields,
      }),
      headers: keyHeader,
      returns: z.union([turnReply, amendPreviewReply]),
    },
    async ({ caller, body, headers, sessionId: id, signal }) => {
      const script = { language: body.language, input: body.input, force: body.force };
      const options = { ...(await optionsFor(caller, { ...body, sessionId: id }, headers)), ...script };
      if (body.dryRun) return perdure.amend(id, body.script, { ...options, dryRun: true });
      return resultFor(await perdure.amend(id, body.script, options), body, signal);
    },
  );

  api.route(
    {
      name: "resume",
      method: "post",
      path: "/sessions/:id/resume",
      summary: "Go on from the checkpoint, or with a prompt start a new turn",
      access: "owner",
      body: z.strictObject({ prompt: prompt.optional(), detach, ...turnFields }),
      headers: keyHeader,
      returns: turnReply,
    },
    async ({ caller, body, headers, sessionId: id, signal }) => {
      const options = await optionsFor(caller, { ...body, sessionId: id }, headers);
      return resultFor(await perdure.resume(id, body.prompt, options), body, signal);
    },
  );
}
