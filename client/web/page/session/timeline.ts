import {
  accountAfter,
  describeResolution,
  type SessionEvent,
  turnAfterRewind,
  type TurnStopped,
} from "../../../../core/events.ts";
import { formatRetry } from "../../../../core/format.ts";
import type { Account } from "../../../../core/ledger.ts";
import { type SpanStatus, statusOfFailure } from "../../../../core/traces/span.ts";
import type { EventOf } from "../../../index.ts";

export interface Call {
  start: EventOf<"tool_call">;
  result?: EventOf<"tool_result">;
  status: SpanStatus;
  /** A person's word on it. */
  decision?: EventOf<"decision">;
  /** While it runs: its command's last lines, or why it is being tried again. */
  progress?: string;
}

/** A script with its calls, or one of the model's direct calls. */
export interface Work extends Call {
  kind: "work";
  calls: Call[];
  logs: string;
  /** Its isolate was lost, and it went on from its journal. */
  restarted?: boolean;
  version: number;
}

export type Entry =
  | Work
  | { kind: "prompt"; text: string; media: string[] }
  /** The person's own script. */
  | { kind: "script"; source: string; language: string }
  | { kind: "reply" | "thought" | "notice" | "warning"; text: string }
  | { kind: "stop"; event: TurnStopped };

/** Turns and works change in place. Each change adds to `version`, so that only what has changed is drawn again. */
export interface TimelineTurn {
  number: number;
  entries: Entry[];
  version: number;
}

const NO_DRAFT = { text: "", reasoning: "", code: "", retry: "" };

/** A session's log, as the turns of a conversation. */
export class Timeline {
  /** Those that stand. */
  turns: TimelineTurn[] = [];
  /** The `seq` at which a turn last ended or paused. */
  lastStop = 0;
  /** What the model is writing now, or why it is being asked again. */
  draft = NO_DRAFT;
  account: Account | undefined;
  /** The `seq` of each prompt and each script of the person's own. */
  readonly inputs: number[] = [];
  readonly #open = new Map<string, { call: Call; work: Work }>();
  /** A decision is logged before its call starts. */
  readonly #decisions = new Map<string, EventOf<"decision">>();
  #script: Work | undefined;
  #unfinished: Work | undefined;
  /** Kept for an undo, until a new turn takes the number. */
  #rewound: TimelineTurn[] = [];

  /** The script that an amend would start from. */
  get unfinished(): Work | undefined {
    const script = this.#unfinished;
    return script && !this.#rewound.some(({ entries }) => entries.includes(script)) ? script : undefined;
  }

  get isWorking(): boolean {
    return this.#open.size > 0;
  }

  add(event: SessionEvent): void {
    this.account = accountAfter(this.account, event);
    switch (event.type) {
      case "session":
        if (event.state !== "running") this.lastStop = event.seq;
        return event.state === "running" ? this.#begin(event.turn) : this.#stop(event);
      case "user_message":
        this.inputs.push(event.seq);
        if (!this.account) this.#unfinished = undefined;
        return this.#push({ kind: "prompt", text: event.text, media: event.media });
      case "delta":
        this.draft = { ...this.draft, retry: "", [event.channel]: this.draft[event.channel] + event.text };
        return;
      case "retract":
      case "provider_metadata":
        this.draft = NO_DRAFT;
        return;
      case "reasoning":
        return this.#push({ kind: "thought", text: event.text });
      case "assistant_message":
        return this.#push({ kind: "reply", text: event.text });
      case "tool_call":
        return this.#start(event);
      case "tool_result":
        return this.#finish(event);
      case "output":
        return this.#change(event.id, (call) => (call.progress = event.text));
      case "retry":
        if (event.target === "model") this.draft = { ...NO_DRAFT, retry: formatRetry(event) };
        return this.#change(event.id, (call) => (call.progress = formatRetry(event)));
      case "log":
        return this.#change(event.parent, (_, work) => (work.logs += `${event.text}\n`));
      case "replay":
        return this.#change(event.parent, (_, work) => (work.restarted = true));
      case "decision":
        if (!event.yes) this.#decisions.set(event.requestId, event);
        return;
      case "resolution":
        return this.#push({ kind: "notice", text: describeResolution(event) });
      case "notice":
        this.#rewind(turnAfterRewind(event.text));
        return this.#push({ kind: event.level === "warning" ? "warning" : "notice", text: event.text });
      default:
    }
  }

  #push(entry: Entry): void {
    if (this.turns.length === 0) this.#begin(0);
    const turn = this.turns.at(-1)!;
    turn.entries.push(entry);
    turn.version++;
  }

  #change(id: string, change: (call: Call, work: Work) => unknown): void {
    const open = this.#open.get(id);
    if (!open) return;
    change(open.call, open.work);
    open.work.version++;
    this.turns.at(-1)!.version++;
  }

  #rewind(standing: number | undefined): void {
    if (standing === undefined) return;
    const all = [...this.turns, ...this.#rewound];
    this.turns = all.filter(({ number }) => number <= standing);
    this.#rewound = all.filter(({ number }) => number > standing);
  }

  /** A turn that is resumed goes on where it stopped. */
  #begin(number: number): void {
    if (number > 0) this.#unfinished = this.unfinished;
    this.#rewound = this.#rewound.filter((turn) => turn.number !== number);
    const turn = this.turns.at(-1);
    const stop = turn?.entries.findLast((entry) => entry.kind === "stop");
    if (turn?.number !== number || stop?.event.state === "completed")
      this.turns.push({ number, entries: [], version: 0 });
    else this.#dropPause(turn);
  }

  #dropPause(turn: TimelineTurn): void {
    turn.entries = turn.entries.filter((entry) => entry.kind !== "stop" || entry.event.state !== "paused");
    turn.version++;
  }

  #stop(event: TurnStopped): void {
    if (event.state === "cancelled" && this.draft.text) this.#push({ kind: "reply", text: this.draft.text });
    this.draft = NO_DRAFT;
    if (this.turns.length > 0) this.#dropPause(this.turns.at(-1)!);
    this.#push({ kind: "stop", event });
    if (event.state === "paused") return;
    this.#abandon(event.state === "cancelled" ? "cancelled" : "abandoned");
    this.#decisions.clear();
    if (event.account) this.#unfinished = this.#script;
    else if (event.reused !== undefined && event.state === "completed") this.#unfinished = undefined;
  }

  #start(start: EventOf<"tool_call">): void {
    if (this.#open.has(start.id)) return;
    const call: Call = { start, status: "open", decision: this.#decisions.get(start.id) };
    const parent = start.parent === undefined ? undefined : this.#open.get(start.parent)?.work;
    if (parent) {
      this.#open.set(start.id, { call, work: parent });
      return this.#change(start.id, () => parent.calls.push(call));
    }
    if (start.script && start.name === "script" && !start.lap) {
      this.inputs.push(start.seq);
      this.#push({ kind: "script", ...start.script });
    }
    const work: Work = { ...call, kind: "work", calls: [], logs: "", version: 0 };
    if (start.script) this.#script = work;
    this.#open.set(start.id, { call: work, work });
    this.#push(work);
  }

  #finish(result: EventOf<"tool_result">): void {
    const status = result.ok ? "ok" : statusOfFailure(result.error);
    this.#change(result.id, (call) => Object.assign(call, { result, status, progress: undefined }));
    this.#open.delete(result.id);
    if (result.id !== this.#script?.start.id) return;
    this.#abandon(status === "cancelled" ? status : "abandoned");
    if (!result.ok) this.#unfinished = this.#script;
    else if (!this.account) this.#unfinished = undefined;
  }

  #abandon(status: SpanStatus): void {
    for (const id of this.#open.keys())
      this.#change(id, (call) => Object.assign(call, { status, progress: undefined }));
    this.#open.clear();
  }
}
