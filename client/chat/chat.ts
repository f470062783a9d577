import { messageOf } from "../../core/errors.ts";
import type { PendingRequest } from "../../core/session.ts";
import { parseCommand } from "../../core/slash.ts";
import { isYes } from "../terminal/replies.ts";
import { Review, type Shown } from "../terminal/review.ts";
import { type Dialogue, runLine } from "../slash/index.ts";
import type { Outlook, SessionStatus, Turn } from "../index.ts";
import { isUnderWay } from "../status.ts";
import { follow } from "./follower.ts";
import { dim, red, yellow } from "./style.ts";
import { Transcript } from "./transcript.ts";

const KEYS = `Enter sends; during a turn it steers. Alt-Enter, Ctrl-J or \\ and Enter starts a new line.
Esc cancels the turn. Ctrl-O shows folded lines. Ctrl-L clears the screen. Ctrl-D leaves.
Up recalls what you typed. @ attaches a file. Tab completes commands, files and tool names.`;

interface ChatListener {
  changed(): void;
  /** A line that could not be sent, so that it need not be typed again. */
  returned(line: string): void;
  exit(): void;
}

/** All that the chat knows and does, apart from keys and drawing. */
export class Chat {
  transcript = new Transcript();
  outlook: Outlook;
  status: SessionStatus | undefined;
  /** Prompts typed here that have not reached the model yet. */
  outbox: string[] = [];
  confirmation: { question: string; details: string; settle(agreed: boolean): void } | undefined;
  cancelling = false;
  readonly #dialogue: Dialogue;
  readonly #listener: ChatListener;
  readonly #known: Set<string>;
  #following: { sessionId: string | undefined; stop: AbortController } | undefined;
  #review: Review | undefined;
  #lines: Promise<void> = Promise.resolve();
  #unfinishedLines = 0;

  constructor(dialogue: Dialogue, outlook: Outlook, listener: ChatListener) {
    this.#dialogue = dialogue;
    this.outlook = outlook;
    this.#listener = listener;
    this.#known = new Set(outlook.warnings);
  }

  /** What the chat is busy with, if anything. */
  get activity(): string | undefined {
    if (this.cancelling) return "Cancelling";
    if (this.confirmation || this.pending.length > 0) return undefined;
    if (this.status?.state === "running") return this.transcript.activity;
    if (this.outbox.length > 0) return "Starting";
    return this.#unfinishedLines > 0 ? "Working" : undefined;
  }

  get pending(): PendingRequest[] {
    return this.status?.pending ?? [];
  }

  /** The request to show, with its plan. */
  get asking(): Shown | undefined {
    return this.pending.length > 0 ? this.#review?.shown : undefined;
  }

  get canCancel(): boolean {
    return this.outbox.length > 0 || isUnderWay(this.status?.state);
  }

  open(): void {
    for (const warning of this.outlook.warnings) this.transcript.say(`Warning: ${warning}`, yellow);
    this.#followCurrent();
  }

  /** Starts the local stack while the first prompt is being typed. Attaching revives a workflow that was terminated. */
  warmUp(): Promise<void> {
    const { perdure, sessionId } = this.#dialogue;
    return this.#reporting(async (): Promise<void> => {
      if (sessionId === undefined) await perdure.warmUp();
      else await perdure.attach(sessionId);
    });
  }

  /** Settles once all that was typed has been sent. */
  async close(): Promise<void> {
    this.confirmation?.settle(false);
    await this.#lines;
    this.#following?.stop.abort();
  }

  /** Takes a line that was begun while `seen` was on the screen. False if it was an answer, which is not worth recalling. */
  submit(line: string, seen: Shown | undefined): boolean {
    if (this.confirmation) {
      this.confirmation.settle(isYes(line));
      if (/^(y|yes|n|no|)$/i.test(line)) return false;
    }
    const isCommand = parseCommand(line) !== undefined;
    if ((!isCommand && this.#answer(line, seen)) || !line) return false;
    if (!isCommand) this.outbox.push(line);
    this.#enqueue(() => (isCommand ? this.#run(line) : this.#send(line)), line);
    return true;
  }

  /** False if the line is no answer. An answer is for what the person saw, and never for what came while they typed. */
  #answer(line: string, seen: Shown | undefined): boolean {
    const shown = seen ?? this.asking;
    const reply = shown && this.#review?.read(line, shown);
    if (!reply) return false;
    const isQuestion = shown.pending[0].kind === "question";
    if (seen || isQuestion) void this.#reporting(reply, isQuestion ? line : "");
    else this.transcript.say("You began that answer before the request showed. Look at it, and answer again.", yellow);
    return true;
  }

  decline(): void {
    const { perdure, sessionId } = this.#dialogue;
    const [request] = this.pending;
    if (request && sessionId) void this.#reporting(() => perdure.deny(sessionId, { request: request.id }));
  }

  cancel(): void {
    if (this.confirmation) return this.confirmation.settle(false);
    if (!this.canCancel || this.cancelling) return;
    this.cancelling = true;
    const stop = async (): Promise<void> => {
      const { perdure, sessionId } = this.#dialogue;
      try {
        if (sessionId !== undefined) await perdure.cancel(sessionId);
      } finally {
        this.cancelling = false;
      }
    };
    // A prompt that is still on its way would otherwise start after the cancel.
    if (this.outbox.length > 0) this.#enqueue(stop);
    else void this.#reporting(stop);
  }

  #enqueue(action: () => Promise<void>, line?: string): void {
    this.#unfinishedLines++;
    this.#lines = this.#lines.then(() => this.#reporting(() => action().finally(() => this.#unfinishedLines--), line));
  }

  async #reporting(action: () => Promise<unknown>, line = ""): Promise<void> {
    try {
      await action();
    } catch (error) {
      this.transcript.say(messageOf(error), red);
      if (line && !parseCommand(line)) this.#listener.returned(line);
    }
    this.#listener.changed();
  }

  async #send(prompt: string): Promise<void> {
    try {
      this.#began(await this.#dialogue.send(prompt));
    } catch (error) {
      this.#delivered(prompt);
      throw error;
    }
  }

  #began({ warnings }: Turn): void {
    for (const warning of warnings) if (!this.#known.has(warning)) this.transcript.say(`Warning: ${warning}`, yellow);
    this.#followCurrent();
  }

  #delivered(text: string): void {
    const index = this.outbox.findIndex((prompt) => text.trimEnd().endsWith(prompt.trimEnd()));
    if (index >= 0) this.outbox.splice(index, 1);
  }

  async #run(line: string): Promise<void> {
    this.transcript.prompt(line);
    const result = await runLine(this.#dialogue, line, { confirm: (...asked) => this.#confirm(...asked) });
    if (result.kind === "exit") return this.#listener.exit();
    if (result.kind === "turn") return this.#began(result.turn);
    if (result.kind === "prompt")
      return this.#began(await this.#dialogue.send(result.prompt, { mentions: result.mentions }));
    if (result.kind === "moved") await this.#startOver();
    if (result.kind === "text" && result.language === "diff") this.transcript.diff(result.text);
    else this.transcript.say(result.text);
    if (parseCommand(line)?.name.toLowerCase() === "help") this.transcript.say(KEYS, dim);
    await this.#lookAhead();
  }

  #confirm(question: string, details: string): Promise<boolean> {
    return new Promise((resolve): void => {
      const settle = (agreed: boolean): void => {
        this.confirmation = undefined;
        resolve(agreed);
      };
      this.confirmation = { question, details, settle };
      this.#listener.changed();
    });
  }

  async #lookAhead(): Promise<void> {
    this.outlook = await this.#dialogue.outlook();
    this.transcript.language = this.outlook.settings.language;
  }

  /** Shows another session, after /fork or /clear. Resolves once its past has been read. */
  #startOver(): Promise<void> {
    this.#following?.stop.abort();
    this.#following = this.status = undefined;
    this.transcript = new Transcript();
    return new Promise((resolve) => this.#followCurrent(resolve));
  }

  #followCurrent(caughtUp?: () => void): void {
    const { perdure, sessionId } = this.#dialogue;
    this.transcript.language = this.outlook.settings.language;
    if (sessionId === undefined || sessionId === this.#following?.sessionId) return caughtUp?.();
    const stop = new AbortController();
    this.#following = { sessionId, stop };
    const review = (this.#review = new Review(perdure, sessionId));
    const onStatus = (status: SessionStatus): void => {
      const before = this.status;
      this.status = status;
      void this.#reporting(() => review.update(status.pending));
      // Another client may have begun this turn with another model.
      if (before && before.runningSince !== status.runningSince) void this.#reporting(() => this.#lookAhead());
      if (this.#unfinishedLines === 0 && !isUnderWay(this.status?.state)) this.outbox = [];
      caughtUp?.();
      this.#listener.changed();
    };
    void this.#reporting(() =>
      follow(perdure, sessionId, {
        transcript: this.transcript,
        onEvent: (event) => event.type === "user_message" && this.#delivered(event.text),
        onStatus,
        signal: stop.signal,
      }).finally((): void => {
        if (!stop.signal.aborted) this.#following = this.status = undefined;
        caughtUp?.();
      }),
    );
  }
}
