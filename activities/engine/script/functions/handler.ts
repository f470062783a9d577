import type { Json } from "../../../../core/json.ts";
import type { ScriptRun } from "../../../../core/session.ts";
import type { Question } from "../../../../core/tools.ts";
import type { Lane } from "../../../../sandbox/journal.ts";
import type { Toolbox } from "../../toolbox/toolbox.ts";
import type { ArgumentsOf, FunctionName } from "../../toolbox/script-functions.ts";
import type { Step } from "../../step/step.ts";

export interface ReadScope {
  step: Step;
  toolbox: Toolbox;
}

export interface FunctionScope extends ReadScope {
  run: ScriptRun;
  callId: string;
  /** For a subagent: the session of one that failed at the same task. */
  predecessor?: string;
}

type Awaited = ({ kind: "question" } & Question) | { kind: "subagent"; childId: string };

/** Returned by a function whose result comes later. The wait holds no activity, so it is free. */
export class Wait {
  readonly lane: Lane;
  readonly request: Awaited | undefined;

  constructor(lane: Lane, request?: Awaited) {
    this.lane = lane;
    this.request = request;
  }
}

/** What a handler changes commits with the slice, so it happens exactly once. */
export type Handler<Name extends FunctionName> = (
  args: ArgumentsOf<Name>,
  scope: FunctionScope,
) => Promise<Json | Wait> | Json | Wait;

/** A handler that changes nothing, so that a walk can run it too. */
export type Reader<Name extends FunctionName> = (args: ArgumentsOf<Name>, scope: ReadScope) => Promise<Json>;
