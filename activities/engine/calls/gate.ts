import { describeError } from "../../../core/errors.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import { policyContextOf } from "../policy-context.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { decide, type Decision } from "../../../core/policy/index.ts";
import { redactKnown } from "../../../core/redact.ts";
import type { Effect, Outcome, Recovery, Subject } from "../../../core/tools.ts";
import type { AnyTool, Toolbox } from "../toolbox/toolbox.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import { type Conduct, conductOfDeclared } from "../conduct.ts";
import { type BusinessKey, ToolError } from "../tool.ts";
import { validateArguments } from "../validation.ts";

export interface Admitted {
  tool: AnyTool;
  args: JsonObject;
  effects: Effect[];
  subjects: Subject[];
  recovery: Recovery;
  key?: BusinessKey;
  /** Set when a person has to approve: the rules that "always" would add. */
  ask?: Pick<Decision & { verdict: "ask" }, "rules" | "serverRule">;
}

/** Every failed call's message starts with its function's name. Servers quote the token that they refuse, so `secrets` are cut out. */
export function callFailure(name: string, error: unknown, secrets?: readonly string[]): Outcome {
  const body = error instanceof ToolError ? error.body : undefined;
  const info = { ...describeError(error), ...(body !== undefined && { body }) };
  return { ok: false, error: { ...info, message: `${name}: ${redactKnown(info.message, secrets)}` } };
}

/** Validation and policy. Every call passes here, direct or nested, inline or not. */
export async function admit(toolbox: Toolbox, name: string, args: Json): Promise<Admitted | { refusal: Outcome }> {
  const refuse = (error: unknown): { refusal: Outcome } => ({
    refusal: callFailure(name, error, toolbox.context.secretValues),
  });
  const tool = toolbox.tools.get(name)?.tool;
  if (!tool) await toolbox.fitness?.requireTools((other) => other === name);
  if (!tool) return refuse({ name: "ToolError", message: "this function is no longer available." });
  try {
    const problem = await validateArguments(tool.input, args);
    if (problem) return refuse({ name: "InvalidArguments", message: problem });
    const inspection = await tool.inspect?.(args as JsonObject, toolbox.context);
    const { effects = tool.effects, recovery = tool.recovery, subjects = [], needsApproval, key } = inspection ?? {};
    const decision = decide({ name, effects, subjects, needsApproval }, policyContextOf(toolbox.context));
    if (decision.verdict === "deny") return refuse({ name: "Denied", message: `denied by policy. ${decision.reason}` });
    await toolbox.fitness?.requireFiles(subjects, inspection?.usesFolder);
    const ask = decision.verdict === "ask" ? decision : undefined;
    return { tool, args: args as JsonObject, effects, subjects, recovery, key, ask };
  } catch (error) {
    if (isWorkerFault(error)) throw error;
    return refuse(error);
  }
}

/** The files whose content a call can pass on, as a move does, or an edit that misses and quotes the file. */
export function filesReadBy({ subjects }: Admitted): Subject[] {
  const read = subjects.filter((subject) => subject.kind === "path" && subject.access === "read");
  const isDeep = subjects.some((subject) => subject.kind === "path" && subject.deep);
  return isDeep ? read.flatMap((subject) => [subject, { ...subject, deep: true }]) : read;
}

export function mayReadUnasked({ context }: Toolbox, subjects: Subject[]): boolean {
  return decide({ name: "read_file", effects: ["read"], subjects }, policyContextOf(context)).verdict === "allow";
}

/** Asks extensions' guards about a call that policy has let through. Returns their refusal, if any. */
export async function guard(
  { hooks, context }: Toolbox,
  id: string,
  { name, args }: Pick<AskedCall, "name" | "args">,
  { effects }: Admitted,
): Promise<Outcome | undefined> {
  const message = hooks.any ? await hooks.guard({ id, name, arguments: args, effects }) : undefined;
  return message === undefined ? undefined : callFailure(name, { name: "Denied", message }, context.secretValues);
}

export function struckOut(name: string): Outcome {
  return callFailure(name, {
    name: "Denied",
    message: "the user struck this call out of the plan, so it did not run.",
  });
}

/** Undefined if the session has no such tool. */
export function conductOf(
  { tools, context }: Pick<Toolbox, "tools" | "context">,
  { name, args }: Pick<AskedCall, "name" | "args">,
): Conduct | undefined {
  const tool = tools.get(name)?.tool;
  if (!tool) return undefined;
  try {
    if (tool.conduct) return tool.conduct(args as JsonObject, context);
  } catch {
    // Its arguments do not fit, so it will not run.
  }
  return tool.inline ? { kind: "local-read" } : conductOfDeclared(tool);
}
