import type { z } from "zod";
import type { Json, JsonObject } from "../../../../core/json.ts";
import type { ScriptRun } from "../../../../core/session.ts";
import type { Question } from "../../../../core/tools.ts";
import type { Lane } from "../../../../sandbox/journal.ts";
import type { Toolbox } from "../../toolbox/toolbox.ts";
import { builtIn, type BuiltInSpec, type Tool } from "../../tool.ts";
import type { Step } from "../../turn/step.ts";

interface FunctionScope {
  step: Step;
  run: ScriptRun;
  toolbox: Toolbox;
  callId: string;
  ordinal: number;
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

type Perform<Args> = (args: Args, scope: FunctionScope) => Promise<Json | Wait> | Json | Wait;

/** A function that works on the session itself. What it changes commits with the slice, so it happens exactly once. */
export interface ScriptFunction extends Omit<Tool, "run"> {
  perform: Perform<JsonObject>;
}

export function scriptFunction<Input extends z.ZodType>(
  spec: Omit<BuiltInSpec<Input>, "run" | "effects" | "recovery"> & { perform: Perform<z.input<Input>> },
): ScriptFunction {
  const { run: _, ...declared } = builtIn({ ...spec, effects: [], recovery: "repeat", run: () => null });
  return { ...declared, perform: spec.perform as Perform<JsonObject> };
}
