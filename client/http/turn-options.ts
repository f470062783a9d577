import { z } from "zod";
import { type Settings, settingsSchema } from "../../core/settings/index.ts";
import { restrictSettings, type TurnOptions } from "../index.ts";
import { HttpError } from "./errors.ts";
import { byOf, placeOf, type Served, sessionFor } from "./reach.ts";
import type { Caller } from "./sign-in.ts";

const { shape } = settingsSchema;
const policy = shape.policy.unwrap().shape;

/** With no default, so that only what a request names counts as asked for. */
function given<Inner extends z.ZodType>(setting: z.ZodDefault<Inner>): z.ZodOptional<Inner> {
  return setting.unwrap().optional();
}

const requestSettings = z
  .strictObject({
    system_prompt: shape.system_prompt,
    effort: shape.effort,
    inject_faults: shape.inject_faults,
    max_steps: given(shape.max_steps),
    max_tokens: given(shape.max_tokens),
    max_cost: given(shape.max_cost),
    max_seconds: given(shape.max_seconds),
    max_subagent_depth: given(shape.max_subagent_depth),
    disabled_tools: given(shape.disabled_tools),
    policy: z
      .strictObject({
        read_only: given(policy.read_only),
        denied_paths: given(policy.denied_paths),
        denied_commands: given(policy.denied_commands),
        ask: given(policy.ask),
        deny: given(policy.deny),
        approval_timeout_seconds: policy.approval_timeout_seconds,
      })
      .optional(),
  })
  .meta({ id: "Settings", description: "Limits can only be lowered, and policy only tightened." });

/** The fields of every request that runs a turn. */
export const turnFields = {
  yes: z.boolean().optional().describe("Approve all that policy does not deny. Only on a server started with --yes."),
  output: z.looseObject({}).optional().describe("A JSON Schema, which the turn's `value` will fit."),
  settings: requestSettings.optional(),
};

export type TurnFields = z.output<z.ZodObject<typeof turnFields>>;

/** What would let a user replace the server's instructions, or spend more than it means to. */
const NOT_FOR_PLAIN_USERS = ["system_prompt", "effort", "inject_faults"] as const;

function checkRights({ yes }: Served, { isApprover }: Caller, request: TurnFields): void {
  if (request.yes && !isApprover) throw new HttpError(403, "yes: only an approver can approve calls. Leave that out.");
  if (request.yes && !yes)
    throw new HttpError(403, 'yes: a request cannot loosen policy. Approve each call, or start "serve" with --yes.');
  const named = NOT_FOR_PLAIN_USERS.find((name) => request.settings?.[name] !== undefined);
  if (named && !isApprover) throw new HttpError(403, `settings.${named}: only an approver can set this. Leave it out.`);
}

/** The options for a caller's turn: the server's own, with whatever the request may change. */
export async function turnOptionsFor(
  context: Served,
  caller: Caller,
  request: TurnFields,
  sessionId: string | undefined,
): Promise<TurnOptions> {
  const { perdure, options } = context;
  if (sessionId !== undefined) await sessionFor(context, caller, sessionId);
  checkRights(context, caller, request);
  const { settings: served } = await perdure.outlook(options);
  const { user, secrets, isApprover } = caller;
  const yes = request.yes ?? (context.yes && isApprover);
  const common = {
    user,
    secrets,
    yes,
    by: byOf(caller, undefined),
    output: request.output as TurnOptions["output"],
    mentions: false,
    downloads: false,
  };
  if (sessionId === undefined) {
    const settings = { ...options.settings, ...restrict(served, request) };
    return { ...common, ...placeOf(context, caller), context: caller.context, settings };
  }

  // A session that began elsewhere keeps its settings, tightened by this server's limits and policy.
  const { settings: own } = await perdure.outlook({ sessionId });
  const { settings: bound } = restrictSettings(own, { ...boundsOf(served), policy: served.policy }, "the server");
  const restricted = restrict(bound, request);
  const confined = served.sandbox.enabled ? { sandbox: served.sandbox } : {};
  return { ...common, sessionId, settings: { ...boundsOf(bound), ...confined, ...restricted } };
}

function boundsOf({
  max_steps,
  max_tokens,
  max_cost,
  max_seconds,
  max_subagent_depth,
  disabled_tools,
}: Settings): Partial<Settings> {
  return { max_steps, max_tokens, max_cost, max_seconds, max_subagent_depth, disabled_tools };
}

/** Returns the merged lists, so that a request's lists add to the server's and do not replace them. */
function restrict(base: Settings, { settings: asked = {} }: TurnFields): TurnOptions["settings"] {
  const { system_prompt: _prompt, effort: _effort, inject_faults: _faults, ...bounds } = asked;
  const { settings, ignored } = restrictSettings(base, bounds);
  if (ignored.length === 0) return { ...asked, disabled_tools: settings.disabled_tools, policy: settings.policy };
  const fields = ignored.map((name) => `settings.${name}`).join(", ");
  throw new HttpError(403, `${fields}: a request can only lower limits and tighten policy. Leave that out.`);
}
