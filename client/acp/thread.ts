import type { AgentContext, ContentBlock, StopReason } from "@agentclientprotocol/sdk";
import { messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import type { PendingRequest } from "../../core/session.ts";
import { BUILT_IN_COMMANDS, type CommandInfo } from "../../core/slash.ts";
import type { Turn, TurnResult } from "../index.ts";
import { type Dialogue, runLine } from "../slash/index.ts";
import { readBlocks } from "./inputs.ts";
import { type Approval, type Asking, askPermission, callOf } from "./permission.ts";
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

  constructor(id: string, workspace: string, dialogue: Dialogue, editor: AgentContext) {
    this.relay = new Relay(dialogue.perdure, editor, id, workspace);
    this.#id = id;
    this.#dialogue = dialogue;
    this.#editor = editor;
  }

  /** Extensions' commands are known only on the host. If that fails, the first prompt will say why. */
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
      // The editor attaches files itself, and an `@` inside one of them must not attach another.
      const prompt = [...attachments, { type: "text", text: result.prompt } as const];
      return (await this.#answer(result.prompt)) ?? this.#dialogue.send(prompt, { mentions: false });
    }
    const text = result.kind === "exit" ? "Close this thread in the editor. The session is kept." : result.text;
    await this.relay.send(message(fenced(text)));
    return undefined;
  }

  async #answer(text: string): Promise<Turn | undefined> {
    const { perdure, sessionId } = this.#dialogue;
    const request = this.#question;
    if (sessionId === undefined || request === undefined) return undefined;
    if (!(await perdure.show(sessionId)).pending.some(({ id }) => id === request)) return undefined;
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
    for (;;) {
      const result = await turn.result({ signal });
      const [request] = result.pending;
      if (signal.aborted) return "end_turn";
      if (result.state !== "waiting" || !request) return this.#stop(result);
      if (this.#run?.cancelled) await asking.perdure.cancel(sessionId);
      else if (request.kind === "question") return this.#ask(request);
      else await this.#askPermission(asking, request);
    }
  }

  async #askPermission(asking: Asking, approval: Approval): Promise<void> {
    const { relay } = this;
    await relay.send(...relay.updates.awaiting(callOf(approval)));
    const choice = await askPermission(asking, approval);
    if (choice === "cancelled") return this.cancel();
    // A subagent's results go to its own log. If a newer prompt has taken over, it asks again.
    if (approval.sessionId !== asking.sessionId && !asking.signal.aborted)
      await relay.send(relay.updates.end(approval.callId, choice !== "denied"));
  }

  async #ask({ id, message: text, url, schema }: Extract<PendingRequest, { kind: "question" }>): Promise<StopReason> {
    this.#question = id;
    const form = schema && `The answer has to fit:\n${fenced(JSON.stringify(schema), "json")}`;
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
