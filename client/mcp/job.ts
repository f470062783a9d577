import type { ToolResult } from "../../core/events.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { SessionEvent, Turn, TurnResult } from "../index.ts";
import type { Exchange } from "./exchange.ts";

const PROGRESS_EVERY_MS = 200;
const MAX_WARNINGS = 5;

export function isOver({ state }: Pick<TurnResult, "state">): boolean {
  return state === "completed" || state === "failed" || state === "cancelled";
}

export function handleOf({ sessionId, input }: Turn): string {
  return `${sessionId}:${input}`;
}

/** One script, as one request follows it. */
export class Job {
  readonly turn: Turn;
  /** What the model should know besides the result. */
  readonly remarks: string[] = [];
  /** Set once the script has ended. Its `preview` is what Perdure's own model would be told. */
  report: ToolResult | undefined;
  finishedCalls = 0;
  /** The last call or log line. */
  latest = "";
  /** The last progress that the client was told, in this round of its request or an earlier one. */
  progress = 0;
  readonly #exchange: Exchange;
  readonly #warnings: Set<string>;
  #seen: number | undefined;

  constructor(exchange: Exchange, turn: Turn) {
    this.#exchange = exchange;
    this.turn = turn.on("*", (event) => this.#take(event));
    this.#warnings = new Set(turn.warnings);
  }

  get warnings(): string[] {
    return [...this.#warnings].slice(-MAX_WARNINGS);
  }

  /** Returns when the script ends, pauses or needs a person, or when the answer is due. */
  async follow(due: AbortSignal = this.#exchange.due): Promise<TurnResult> {
    const { caller } = this.#exchange;
    const { turn } = this;
    const { lastEvent } = await caller.perdure.show(turn.sessionId);
    const telling = setInterval(() => this.#tellProgress(), PROGRESS_EVERY_MS);
    await turn.result({ signal: due }).finally(() => clearInterval(telling));
    // What had happened before the request came is read however late it is, or an old script could pass for running.
    if ((this.#seen ?? lastEvent) < lastEvent) for await (const { seq } of turn) if (seq >= lastEvent) break;
    const now = await turn.result({ signal: AbortSignal.abort() });
    return isOver(now) ? turn.result() : now;
  }

  /** Does nothing to a script that has ended, since its session may have gone on to another. */
  async cancel(): Promise<void> {
    if (!isOver(await this.follow(AbortSignal.abort())))
      await this.#exchange.caller.perdure.cancel(this.turn.sessionId);
  }

  #take(event: SessionEvent): void {
    this.#seen = event.seq;
    if (event.type === "session" && event.state === "running") this.report = undefined;
    else if (event.type === "notice" && event.level === "warning") this.#warnings.add(event.text);
    else if (event.type === "tool_result" && event.parent === undefined) this.report = event;
    else if (event.type === "tool_result" && !event.walk) this.finishedCalls++;
    else if (event.type === "tool_call" && event.parent !== undefined) this.latest = event.summary;
    else if (event.type === "log" || event.type === "output")
      this.latest = oneLine(event.text.trimEnd().split("\n").at(-1) ?? "", 200);
  }

  /** Progress must rise with each notice, also from one round of a request to the next, so it is the place in the log. */
  #tellProgress(): void {
    const { mcpReq } = this.#exchange.context;
    const progressToken = mcpReq._meta?.progressToken;
    const progress = this.#seen ?? 0;
    if (progressToken === undefined || !this.latest || progress <= this.progress) return;
    this.progress = progress;
    const message = `${plural(this.finishedCalls, "call")} finished. ${this.latest}`;
    // A client that has left is dealt with where the request ends.
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, message } }).catch(() => {});
  }
}
