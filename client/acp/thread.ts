import type { AgentContext, ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import { describeAnswer } from "../../core/choices.ts";
import { messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import { BUILT_IN_COMMANDS, type CommandInfo } from "../../core/slash.ts";
import type { Turn, TurnResult } from "../index.ts";
import { type Dialogue, runLine } from "../slash/index.ts";
import { Review, type Shown } from "../terminal/review.ts";
import type { Approval, Question } from "../status.ts";
import { readBlocks } from "./inputs.ts";
import { type Asking, askPermission, callOf } from "./permission.ts";
import { describeReview, offerPlan } from "./plan.ts";
import { Relay } from "./relay.ts";
import { aside, fenced, message } from "./updates.ts";

/** A stretch of work for the editor: a prompt, or the rest of a loaded session's turn. */
interface Run {
  /** Stops showing the turn, which goes on. */
  leave: AbortController;
  cancelled: boolean;
  /** Settles once the turn has begun, so that there is something to cancel. */
  begun: Promise<unknown>;
  done: Promise<unknown>;
}

/** One conversation in an editor. */
export class Thread {
  readonly relay: Relay;
  readonly #id: string;
  readonly #dialogue: Dialogue;
  readonly #editor: AgentContext;
  #run: Run | undefined;
  /** The question that the person has been shown. Their next prompt answers it. */
  #question: string | undefined;
  /** The same for a plan that they chose to answer in words. */
  #reviewing: { review: Review; seen: Shown } | undefined;

  constructor(id: string, workspace: string, dialogue: Dialogue, editor: AgentContext) {
    this.relay = new Relay(dialogue.perdure, editor, id, workspace);
    this.#id = id;
    this.#dialogue = dialogue;
    this.#editor = editor;
  }

  /** Added commands are known only on the host. If that fails, the first prompt will say why. */
  async announceCommands(): Promise<void> {
    const { perdure, host } = this.#dialogue;
    const commands = await perdure.commands(host).catch((): readonly CommandInfo[] => BUILT_IN_COMMANDS);
    const availableCommands = commands.map(({ name, description, hint }) => ({
      name,
      description,
      ...(hint && { input: { hint } }),
    }));
    await this.relay.send({ sessionUpdate: "available_commands_update", availableCommands });
  }

  prompt(blocks: ContentBlock[]): Promise<StopReason> {
    return this.#takeOver(() => this.#begin(blocks));
  }

  /** Shows the rest of a turn that was under way when its session was loaded. A failure is sent as a message. */
  async rejoin(): Promise<void> {
    await this.#takeOver(() => this.#dialogue.perdure.attach(this.#id)).catch((error: unknown) =>
      this.relay.send(aside(messageOf(error))),
    );
  }

  async cancel(): Promise<void> {
    const run = this.#run;
    if (run) run.cancelled = true;
    await run?.begun;
    const { perdure, sessionId } = this.#dialogue;
    try {
      if (sessionId !== undefined) await perdure.cancel(sessionId);
    } catch (error) {
      await this.relay.send(aside(`The turn was not cancelled: ${messageOf(error)}`));
      run?.leave.abort();
    }
  }

  /** The session goes on without the editor. */
  async leave(): Promise<void> {
    this.#run?.leave.abort();
    await this.#run?.done;
  }

  /** Only one run shows the session at a time. A prompt during a turn ends the earlier run, and steers the turn. */
  #takeOver(begin: () => Promise<Turn | undefined>): Promise<StopReason> {
    const beginning = this.leave().then(begin);
    const outcome = beginning
      .then((turn) => (turn ? this.#follow(turn, run) : "end_turn"))
      .then(
        (reason): StopReason => (run.cancelled ? "cancelled" : reason),
        (error: unknown) => (run.cancelled ? "cancelled" : Promise.reject(error)),
      );
    const [begun, done] = [Promise.allSettled([beginning]), Promise.allSettled([outcome])];
    const run: Run = { leave: new AbortController(), cancelled: false, begun, done };
    this.#run = run;
    return outcome;
  }

  /** Undefined for a command that needs no turn. */
  async #begin(blocks: ContentBlock[]): Promise<Turn | undefined> {
    const { words, attachments } = readBlocks(blocks);
    const result = await runLine(this.#dialogue, words).catch((error: unknown) => {
      if (error instanceof UsageError) return { kind: "text", text: error.message } as const;
      throw error;
    });
    if (result.kind === "turn") return result.turn;
    if (result.kind === "prompt") {
      const reply = await this.#replyToReview(result.prompt);
      if (reply) return reply.turn;
      // The editor attaches files itself, and an `@` inside one of them must not attach another.
      const prompt = [...attachments, { type: "text", text: result.prompt } as const];
      return (await this.#answer(result.prompt)) ?? this.#dialogue.send(prompt, { mentions: false });
    }
    const text = result.kind === "exit" ? "Close this thread in the editor. The session is kept." : result.text;
    await this.relay.send(
      message(fenced(text, result.kind === "text" && "language" in result ? result.language : undefined)),
    );
    return undefined;
  }

  /** Undefined if the text is no reply. It gives no turn if the reply only changed what is shown. */
  async #replyToReview(text: string): Promise<{ turn?: Turn } | undefined> {
    const { perdure, sessionId } = this.#dialogue;
    if (!this.#reviewing || sessionId === undefined) return undefined;
    const { review, seen } = this.#reviewing;
    await review.update((await perdure.result(sessionId)).pending);
    const reply = review.shown?.pending[0].id === seen.pending[0].id && review.read(text.trim(), seen);
    if (!reply) return (this.#reviewing = undefined);
    // Attached first, so that the turn cannot end unseen.
    const turn = await perdure.attach(sessionId);
    if (await reply()) return { turn };
    await this.#showReview(review);
    return {};
  }

  async #showReview(review: Review): Promise<StopReason> {
    const seen = review.shown;
    this.#reviewing = seen && { review, seen };
    if (seen) await this.relay.send(message(describeReview(seen)));
    return "end_turn";
  }

  async #answer(text: string): Promise<Turn | undefined> {
    const { perdure, sessionId } = this.#dialogue;
    const request = this.#question;
    if (sessionId === undefined || request === undefined) return undefined;
    if (!(await perdure.result(sessionId)).pending.some(({ id }) => id === request)) return undefined;
    // Attached first, so that the turn cannot end unseen.
    const turn = await perdure.attach(sessionId);
    await perdure.answer(sessionId, text, { request });
    return turn;
  }

  async #follow(turn: Turn, { leave: { signal } }: Run): Promise<StopReason> {
    const { sessionId } = turn;
    const asking = { perdure: this.#dialogue.perdure, editor: this.#editor, threadId: this.#id, sessionId, signal };
    await this.relay.send(...turn.warnings.map(aside));
    turn.on("*", (event) => this.relay.live(sessionId, event));
    const review = new Review(asking.perdure, sessionId);
    for (;;) {
      const result = await turn.result({ signal });
      const [request] = result.pending;
      if (signal.aborted) return "end_turn";
      if (result.state !== "waiting" || !request) return this.#stop(result);
      if (this.#run?.cancelled) await asking.perdure.cancel(sessionId);
      else if (request.kind === "question") return this.#ask(request);
      else if (await this.#askPermission(asking, review, request)) return this.#showReview(review);
    }
  }

  /** True if the person wants to answer the request's plan in words. */
  async #askPermission(asking: Asking, review: Review, approval: Approval): Promise<boolean> {
    const { relay } = this;
    const { perdure, sessionId, signal } = asking;
    const whole = approval.shortened
      ? ((await perdure.request(sessionId, approval.id).catch(() => approval)) as Approval)
      : approval;
    await relay.send(...relay.updates.awaiting(callOf(whole)));
    const answered = new AbortController();
    const [choice, wantsWords] = await perdure.whilePending(sessionId, approval.id, (settled) => {
      const over = AbortSignal.any([signal, settled, answered.signal]);
      const offer = async (): Promise<boolean> => {
        const inWords = await offerPlan({ ...asking, relay, review }, approval, over);
        if (inWords) answered.abort();
        return inWords;
      };
      return Promise.all([askPermission(asking, whole, over).finally(() => answered.abort()), offer()]);
    });
    if (choice === "cancelled") await this.cancel();
    // A subagent's results go to its own log. If a newer prompt has taken over, it asks again.
    else if (approval.sessionId !== sessionId && !signal.aborted)
      await relay.send(relay.updates.end(approval.callId, choice !== "denied"));
    return wantsWords;
  }

  async #ask({ id, message: text, url, schema }: Question): Promise<StopReason> {
    this.#question = id;
    const form = schema && fenced(describeAnswer(schema).join("\n"));
    await this.relay.send(
      message(["", text, ...(url ? [`Open <${url}> first.`] : []), ...(form ? [form] : [])].join("\n\n")),
    );
    return "end_turn";
  }

  async #stop({ state, error, reason, pauseCause }: TurnResult): Promise<StopReason> {
    if (state === "cancelled") return "cancelled";
    if (error?.name === "Refusal") return "refusal";
    if (error?.name === "OutputLimit") return "max_tokens";
    if (error) throw new UnavailableError(error.message);
    if (state !== "paused") return "end_turn";
    await this.relay.send(aside(`${reason ?? "The turn is paused."} Type /resume to go on.`));
    if (pauseCause === "max_tokens") return "max_tokens";
    return pauseCause === "max_steps" ? "max_turn_requests" : "end_turn";
  }
}
