// Walks that a client asks for. Their step is never committed, so they change nothing.
import { z } from "zod";
import { UsageError } from "../../../core/errors.ts";
import type { AmendPreview, ListedCall } from "../../../core/ledger.ts";
import type { Plan } from "../../../core/plan.ts";
import { emptyTurn, type ScriptSource } from "../../../core/session.ts";
import type { AskedCall, Program } from "../../../sandbox/engine.ts";
import type { JournalStart } from "../../../sandbox/journal.ts";
import { languageFor, language as languageSchema } from "../../../core/settings/scripts.ts";
import { nameCall } from "../ledger/account.ts";
import { withoutDirective } from "../ledger/directive.ts";
import { Recall } from "../ledger/recall.ts";
import { amendRefusal, unforcedRefusal } from "../ledger/refusals.ts";
import type { HostCommand, HostScope } from "../step/host-command.ts";
import { Step } from "../step/step.ts";
import { forecastAmend } from "../walk/forecasts.ts";
import { makePlan } from "../walk/plan.ts";
import type { WalkScope } from "../walk/walker.ts";
import { prepareScript } from "./prepare.ts";
import { functionReader } from "./scopes.ts";

const scriptSchema = z.object({
  language: languageSchema,
  source: z.string(),
  input: z.json(),
  name: z.string(),
  directive: z.enum(["amend", "force"]).optional(),
}) satisfies z.ZodType<ScriptSource>;

export async function scopeFromTheTop(
  script: ScriptSource,
  { services, session, signal, ...host }: Omit<HostScope, "context">,
): Promise<WalkScope & { program: Program }> {
  const step = new Step(services, session);
  step.checkpoint.turn = emptyTurn(step.turn.number + 1, "script", 0);
  const toolbox = await host.toolbox();
  const language = languageFor(script.language, toolbox.context.settings);
  const prepared = await prepareScript(step, toolbox, { ...script, language });
  if (!prepared.ok) throw new UsageError(`${prepared.error.name}: ${prepared.error.message}`);
  const { program, directive, job } = prepared;
  const recall =
    job === undefined ? undefined : await Recall.read(step, toolbox, { directive, job, isInformed: false });
  async function* journal(): AsyncGenerator<JournalStart> {
    yield { program };
  }
  const { source } = script;
  const readFunction = functionReader({ step, toolbox });
  return {
    step,
    toolbox,
    signal,
    scriptId: `dry-${host.requestId.slice(0, 12)}`,
    source,
    language,
    journal,
    recall,
    readFunction,
    program,
  };
}

/** Refuses a script that a job could not run. Returns the source as the job is to keep it. */
export const checkJob: HostCommand = async (args, host): Promise<string> => {
  const script = scriptSchema.parse(args);
  return (await scopeFromTheTop({ ...script, source: withoutDirective(script.source) }, host)).source;
};

export const planScript: HostCommand = async (args, host): Promise<Plan> =>
  (await makePlan(await scopeFromTheTop(scriptSchema.parse(args), host), () => undefined)).plan;

export const previewAmend: HostCommand = async (args, host): Promise<AmendPreview> => {
  const script = scriptSchema.parse(args);
  if (languageFor(script.language, (await host.toolbox()).context.settings) === "cpython") {
    // Only the check can be foreseen.
    await scopeFromTheTop({ ...script, directive: "force" }, host);
    const lists = { reused: [], uncertain: [], runAgain: [], new: [], noLongerMade: [] };
    return { complete: false, refusal: unforcedRefusal("cpython").message, ...lists };
  }
  const scope = await scopeFromTheTop(script, host);
  const { toolbox, language } = scope;
  const recall = scope.recall!;
  const forecast = await forecastAmend(scope, recall, { stopsEarly: false });
  const list = (calls: AskedCall[]): ListedCall[] =>
    calls.map((call) => ({ tool: call.name, arguments: call.args, summary: nameCall(toolbox, call) }));
  const made = forecast.calls.filter(({ entry, verdict }) => !entry && verdict !== "deny");
  const isAgain = (call: (typeof made)[number]): boolean => recall.wasMadeBefore(call);
  return {
    complete: forecast.incomplete === undefined,
    refusal: amendRefusal(toolbox, forecast, { answers: [] }, language)?.message ?? null,
    reused: list(forecast.calls.filter(({ entry }) => entry && entry.state !== "uncertain")),
    uncertain: list(forecast.calls.filter(({ entry }) => entry?.state === "uncertain")),
    runAgain: list(made.filter(isAgain)),
    new: list(made.filter((call) => !isAgain(call))),
    noLongerMade: list(forecast.unasked),
  };
};
