// Turns a session's events into the chunks of the AI SDK's UI message stream.
import type { EventOf, PendingRequest, SessionEvent } from "../../index.ts";
import { replyId, type UiMessage } from "./messages.ts";

export type Chunk = { type: string } & Record<string, unknown>;
type Channel = "text" | "reasoning";
type Asked = Pick<PendingRequest, "callId" | "sessionId"> & { unshown?: PendingRequest };

const CLOSED_STATES = new Set(["output-available", "output-error", "output-denied"]);
const RETRACTED = { providerMetadata: { perdure: { retracted: true } } };

/**
 * One assistant message. Scripts and the model's direct calls become tool parts. A script's own calls can be thousands,
 * so only those that wait for a person do.
 */
export class Reply {
  /** How the turn last stopped, unless it has gone on since. */
  stop: Exclude<EventOf<"session">, { state: "running" }> | undefined;
  /** Another prompt's turn has begun. */
  isOver = false;
  readonly #sessionId: string;
  #chunks: Chunk[] = [];
  #hasStarted = false;
  #isWorking = false;
  #writing: { channel: Channel; id: string } | undefined;
  #streamed = { text: "", reasoning: "" };
  /** By call id: whether its part still lacks an outcome. */
  readonly #parts = new Map<string, boolean>();
  /** The requests that have no decision yet, by their id. */
  readonly #asked = new Map<string, Asked>();
  readonly #settled = new Set<string>();

  /** With `earlier`, it goes on with that message. Otherwise it begins at the next prompt. */
  constructor(sessionId: string, earlier?: UiMessage) {
    this.#sessionId = sessionId;
    if (earlier) this.#start();
    for (const { toolCallId: callId, state = "", approval, callProviderMetadata } of earlier?.parts ?? []) {
      if (callId === undefined) continue;
      this.#parts.set(callId, !CLOSED_STATES.has(state));
      const asker = callProviderMetadata?.perdure?.sessionId;
      if (asker !== undefined) this.#asked.set(approval?.id ?? callId, { callId, sessionId: asker });
    }
  }

  /** The chunks since the last call. */
  take(): Chunk[] {
    return this.#chunks.splice(0);
  }

  isSettled({ id }: PendingRequest): boolean {
    return this.#settled.has(id);
  }

  read(event: SessionEvent): void {
    if (event.type === "user_message") {
      if (!this.#hasStarted) this.#start(replyId(event.seq));
      return;
    }
    if (!this.#hasStarted || this.isOver) return;
    switch (event.type) {
      case "session":
        if (event.state !== "running") this.stop = event;
        else if (this.stop && event.turn !== this.stop.turn) this.isOver = true;
        else this.stop = undefined;
        return;
      case "delta":
        if (event.channel !== "code") this.#write(event.channel, event.text, event.seq);
        return;
      case "retract":
        return this.#endWriting(RETRACTED);
      case "reasoning":
        if (!this.#streamed.reasoning.includes(event.text.slice(0, 20)))
          this.#write("reasoning", event.text, event.seq);
        return;
      case "assistant_message":
        return this.#completeText(event);
      case "tool_call":
        // A question gets its part when it is put.
        if (event.parent || event.name === "ask_user" || this.#parts.has(event.id)) return;
        this.#work();
        return this.#addPart(event.id, event.name, event.script ?? event.arguments, {
          title: event.summary,
          providerExecuted: true,
        });
      case "tool_result":
        return this.#closePart(
          event.id,
          event.ok ? { output: event.preview } : { errorText: event.error?.message ?? event.preview },
        );
      case "approval":
        this.#asked.set(event.request.id, { ...event.request, unshown: event.request });
        return;
      case "decision":
        return this.#decide(event);
    }
  }

  /** The SDK sends answers back once all parts of the last step have one, so the requests get a step to themselves. */
  ask(requests: PendingRequest[]): void {
    const fresh = requests.filter((request) => !this.#parts.get(partIdOf(request)));
    if (fresh.length > 0) this.#newStep(false);
    for (const request of fresh) this.#addRequest(request);
    for (const { kind, id, callId } of requests)
      if (kind === "approval") this.#chunks.push({ type: "tool-approval-request", approvalId: id, toolCallId: callId });
  }

  /** Says what waits for someone else. Each replaces the last. */
  tellWaiting(requests: PendingRequest[]): void {
    const data = requests.map(({ id, tool, arguments: input }) => ({ id, tool, input }));
    if (this.#hasStarted) this.#chunks.push({ type: "data-waiting", id: "waiting", data });
  }

  /** `lastEvent` comes back with the client's answers, and says where to go on. */
  finish(lastEvent: number, isWaiting: boolean): void {
    if (!this.#hasStarted) this.#start();
    this.#endWriting();
    const { state = "cancelled", value = null, error, reason, usage } = this.stop ?? {};
    if (!isWaiting) for (const id of this.#parts.keys()) this.#closePart(id, { errorText: `The turn is ${state}.` });
    const messageMetadata = { lastEvent, ...(isWaiting ? { state: "waiting" } : { state, value, usage }) };
    const finishReason = isWaiting
      ? "tool-calls"
      : state === "completed"
        ? "stop"
        : state === "failed"
          ? "error"
          : "other";
    this.#chunks.push({ type: "finish", finishReason, messageMetadata });
    const errorText = isWaiting ? undefined : (error?.message ?? reason);
    if (errorText) this.#chunks.push({ type: "error", errorText });
  }

  get hasStarted(): boolean {
    return this.#hasStarted;
  }

  #start(messageId?: string): void {
    this.#hasStarted = true;
    this.#chunks.push({ type: "start", messageId, messageMetadata: { sessionId: this.#sessionId } });
  }

  #newStep(isWorking: boolean): void {
    this.#endWriting();
    this.#chunks.push({ type: "start-step" });
    this.#isWorking = isWorking;
  }

  #work(): void {
    if (!this.#isWorking) this.#newStep(true);
  }

  #write(channel: Channel, delta: string, seq: number): void {
    this.#work();
    if (this.#writing?.channel !== channel) {
      if (this.#writing) this.#chunks.push({ type: `${this.#writing.channel}-end`, id: this.#writing.id });
      this.#writing = { channel, id: String(seq) };
      this.#chunks.push({ type: `${channel}-start`, id: this.#writing.id });
    }
    this.#streamed[channel] += delta;
    this.#chunks.push({ type: `${channel}-delta`, id: this.#writing.id, delta });
  }

  #endWriting(mark = {}): void {
    if (this.#writing) this.#chunks.push({ type: `${this.#writing.channel}-end`, id: this.#writing.id, ...mark });
    this.#writing = undefined;
    this.#streamed = { text: "", reasoning: "" };
  }

  /** Deltas are only for show, and some may be missing. The protocol cannot take text back, only mark it. */
  #completeText({ text, seq }: EventOf<"assistant_message">): void {
    const streamed = this.#streamed.text;
    if (text.startsWith(streamed)) {
      if (text !== streamed) this.#write("text", text.slice(streamed.length), seq);
    } else if (text.replace(/\s/g, "") !== streamed.replace(/\s/g, "")) {
      this.#endWriting(RETRACTED);
      this.#write("text", text, seq);
    }
    this.#endWriting();
  }

  #addPart(toolCallId: string, toolName: string, input: unknown, more: object): void {
    this.#endWriting();
    this.#parts.set(toolCallId, true);
    this.#chunks.push({ type: "tool-input-available", toolCallId, toolName, input, dynamic: true, ...more });
  }

  /** A question is a tool that the client runs. */
  #addRequest(request: PendingRequest): void {
    const { id: _id, callId: _callId, sessionId, tool, arguments: args, kind, ...rest } = request;
    const shown = request.kind === "approval" && {
      preview: request.preview,
      ...(request.plan && { plan: request.plan }),
    };
    const more = { providerExecuted: kind === "approval", providerMetadata: { perdure: { sessionId, ...shown } } };
    if (kind === "approval") this.#addPart(partIdOf(request), tool, args, more);
    else this.#addPart(partIdOf(request), "ask_user", rest, more);
  }

  #closePart(toolCallId: string, outcome: { output: unknown } | { errorText: string } | "denied"): void {
    if (!this.#parts.get(toolCallId)) return;
    this.#parts.set(toolCallId, false);
    if (outcome === "denied") this.#chunks.push({ type: "tool-output-denied", toolCallId });
    else
      this.#chunks.push({
        type: "output" in outcome ? "tool-output-available" : "tool-output-error",
        toolCallId,
        ...outcome,
      });
  }

  #decide({ requestId, approved, by }: EventOf<"decision">): void {
    this.#settled.add(requestId);
    const { unshown, ...asked } = this.#asked.get(requestId) ?? {};
    if (!("callId" in asked)) return;
    const id = unshown ? partIdOf(unshown) : asked.callId;
    if (unshown && !this.#parts.has(id)) {
      this.#work();
      this.#addRequest(unshown);
    }
    if (!approved) this.#closePart(id, unshown ? { errorText: `Denied by ${by}.` } : "denied");
    // A subagent's result is in a log of its own, and a question that a running call asks has none.
    else if (asked.sessionId !== this.#sessionId || unshown?.kind === "question")
      this.#closePart(id, { output: { by } });
  }
}

/** A running call may ask several questions. */
function partIdOf({ kind, id, callId }: PendingRequest): string {
  return kind === "approval" ? callId : id;
}
