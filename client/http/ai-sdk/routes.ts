// What the AI SDK's `useChat` talks to. A chat is a session, which has the conversation, so only the newest message counts.
import type { Context } from "hono";
import { z } from "zod";
import type { Json, PendingRequest, SessionDetails, TurnMessages } from "../../index.ts";
import { isUnderWay } from "../../status.ts";
import type { ServerContext } from "../context.ts";
import { HttpError, inConflict, reportFault } from "../errors.ts";
import { byOf, digestOf, findSessionFor, idFor, requireRole, sessionFor } from "../reach.ts";
import type { Caller } from "../sign-in.ts";
import { type Message, sendEvents } from "../sse.ts";
import { turnFields, turnOptionsFor } from "../turn-options.ts";
import { promptIn, replyId, type UiMessage, uiMessage, uiMessagesOf } from "./messages.ts";
import { type Chunk, Reply } from "./reply.ts";

const STREAM = "The AI SDK's UI message stream, version 1.";

const chatRequest = z.looseObject({
  id: z.string().min(1).max(200).describe("The chat's id, which is the caller's own."),
  messages: z.array(uiMessage).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().optional(),
  ...turnFields,
});

/** Where a stream begins: after an event, and perhaps in the middle of a message that the client has. */
interface Start {
  after: number;
  earlier?: UiMessage;
}

function isFor({ isApprover }: Caller, { kind }: PendingRequest): boolean {
  return kind === "question" || isApprover;
}

function lastPromptOf(turn: TurnMessages | undefined): number | undefined {
  return turn?.messages.findLast(({ role }) => role === "user")?.seq;
}

/** It ends when the turn stops or waits for the caller. It stays open through a wait for someone else. */
async function* chunksOf(
  { perdure }: ServerContext,
  caller: Caller,
  sessionId: string,
  { after, earlier }: Start,
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  const reply = new Reply(sessionId, earlier);
  let told = "";
  // Each status is read before the events, so no event that led to it is missed.
  for await (const status of perdure.watch(sessionId, { signal })) {
    for await (const event of perdure.events(sessionId, { after, signal })) {
      reply.read(event);
      if (reply.isOver) break;
      after = event.seq;
      yield* reply.take();
    }
    const pending = reply.isOver ? [] : status.pending.filter((request) => !reply.isSettled(request));
    const own = reply.hasStarted ? pending.filter((request) => isFor(caller, request)) : [];
    const others = pending.filter((request) => !isFor(caller, request));
    const awaited = others.map(({ id }) => id).join();
    if (awaited !== told) reply.tellWaiting(others);
    told = awaited;
    // An approval covers only what was shown, so nothing is shown shortened.
    const whole = (request: PendingRequest): Promise<PendingRequest> | PendingRequest =>
      request.kind === "approval" && request.shortened ? perdure.request(sessionId, request.id) : request;
    reply.ask(await Promise.all(own.map(whole)));
    const isDone = reply.isOver || own.length > 0 || !isUnderWay(status.state);
    if (isDone) reply.finish(after, own.length > 0);
    yield* reply.take();
    if (isDone) return;
  }
}

async function sendPrompt(
  context: ServerContext,
  caller: Caller,
  id: string,
  body: z.output<typeof chatRequest>,
  message: UiMessage,
): Promise<Start> {
  const { perdure } = context;
  if (message.role !== "user") throw new HttpError(400, "The last message is no user's. Send the user's message last.");
  if (message.parts.some(({ type, url }) => type === "file" && !url?.startsWith("data:")))
    throw new HttpError(400, "Nothing is downloaded for a prompt. Send each file as a data URL.");
  const session = await findChat(context, caller, id);
  const prompt = promptIn(message);
  const idempotencyKey = digestOf(message.id, prompt);
  const options = { ...(await turnOptionsFor(context, caller, body, session && id)), idempotencyKey };
  // Whoever writes on, and does not answer what waits for them, has moved on from it.
  const isPassedOver = session?.state === "paused" || session?.pending.some((request) => isFor(caller, request));
  const turn = await (isPassedOver
    ? perdure.resume(id, prompt, options)
    : perdure.start(prompt, { ...options, ...(!session && { id }) }));
  // For a message that was sent before, this is where its turn began.
  const { value: first } = await turn.events({ signal: AbortSignal.abort() }).next();
  const after = first ? first.seq - 1 : (session?.lastEvent ?? 0);

  // Running a prompt again would repeat its effects, so all that "regenerate" can do is finish its turn.
  if (body.trigger === "regenerate-message") {
    const last = (await perdure.messages(id)).at(-1);
    const promptSeq = lastPromptOf(last) ?? 0;
    const isLast = promptSeq > after && (body.messageId ?? replyId(promptSeq)) === replyId(promptSeq);
    const { state } = await perdure.result(id);
    if (isLast && (state === "failed" || state === "paused"))
      await inConflict(perdure.resume(id, undefined, { ...options, idempotencyKey: undefined }));
  }
  return { after };
}

async function sendAnswers(context: ServerContext, caller: Caller, id: string, earlier: UiMessage): Promise<Start> {
  const { perdure } = context;
  await sessionFor(context, caller, id);
  const { pending, lastEvent } = await perdure.show(id);
  const open = new Map(pending.map((request) => [request.id, request]));
  const by = byOf(caller, undefined);
  const decisions = earlier.parts.flatMap(
    ({ approval, toolCallId = "", state, output }): (() => Promise<unknown>)[] => {
      const { id: request, kind } = open.get(approval?.id ?? toolCallId) ?? {};
      if (kind === "question" && state === "output-available")
        return [() => perdure.answer(id, output as Json, { request, by })];
      if (kind === "question" && state === "output-error") return [() => perdure.deny(id, { request, by })];
      if (kind !== "approval" || approval?.approved === undefined) return [];
      if (!approval.approved) return [() => perdure.deny(id, { request, by, reason: approval.reason })];
      requireRole(caller, "approver");
      return [() => perdure.approve(id, { request, by })];
    },
  );
  for (const decide of decisions) await inConflict(decide());
  const seen = z.object({ lastEvent: z.int().min(0) }).safeParse(earlier.metadata).data;
  return { after: seen?.lastEvent ?? lastEvent, earlier };
}

async function findChat(context: ServerContext, caller: Caller, id: string): Promise<SessionDetails | undefined> {
  return (await findSessionFor(context, caller, id)) && context.perdure.show(id);
}

export function addAiSdkRoutes(context: ServerContext): void {
  const { api, perdure } = context;

  const stream = (http: Context, caller: Caller, id: string, start: Start): Response => {
    http.header("X-Vercel-AI-UI-Message-Stream", "v1");
    return sendEvents(http, async function* (signal): AsyncGenerator<Message> {
      try {
        for await (const data of chunksOf(context, caller, id, start, signal)) yield { data };
      } catch (error) {
        yield { data: { type: "error", errorText: reportFault(error, http).message } };
      }
      yield { data: "[DONE]" };
    });
  };

  api.route(
    {
      name: "sendChatMessage",
      method: "post",
      path: "/ai-sdk/chat",
      summary: "For the AI SDK's useChat: send a prompt, or answers to approvals and questions",
      access: "user",
      body: chatRequest,
      streams: STREAM,
    },
    async ({ body, caller, http }) => {
      const id = idFor(context, caller, "chat", body.id);
      const message = (body.messages.find((each) => each.id === body.messageId) ?? body.messages.at(-1)) as UiMessage;
      const start = await (message.role === "assistant"
        ? sendAnswers(context, caller, id, message)
        : sendPrompt(context, caller, id, body, message));
      return stream(http, caller, id, start);
    },
  );

  api.route(
    {
      name: "resumeChatStream",
      method: "get",
      path: "/ai-sdk/chat/:chat/stream",
      summary: "For useChat: the reply under way, from its start. 204 if there is none",
      access: "user",
      streams: STREAM,
    },
    async ({ params: { chat = "" }, caller, http }) => {
      const id = idFor(context, caller, "chat", chat);
      const session = await findChat(context, caller, id);
      if (!session || !isUnderWay(session.state)) return http.body(null, 204);
      const last = (await perdure.messages(id)).at(-1);
      // A prompt that no worker has taken up yet is not in the log.
      const isAhead = last && !isUnderWay(last.state) && last.lastEvent <= session.lastEvent;
      return stream(http, caller, id, { after: isAhead ? session.lastEvent : (lastPromptOf(last) ?? 1) - 1 });
    },
  );

  api.route(
    {
      name: "showChat",
      method: "get",
      path: "/ai-sdk/chat/:chat",
      summary: "For useChat: a chat's prompts and answers so far, as its initial messages",
      access: "user",
      returns: z.array(uiMessage),
    },
    async ({ params: { chat = "" }, caller }) => {
      const id = idFor(context, caller, "chat", chat);
      return (await findSessionFor(context, caller, id)) ? uiMessagesOf(await perdure.messages(id)) : [];
    },
  );
}
