// Makes and checks one version of a job.
import { UnavailableError, UsageError } from "../../core/errors.ts";
import { movedSecrets, readEnvironment } from "../../core/host/environment/saved.ts";
import { sealVariables, withOwnVariables } from "../../core/host/environment/sealed.ts";
import { recordsOfRun, type ScriptRecord } from "../../core/host/jobs/records.ts";
import { scriptIn, settingsIn } from "../../core/host/jobs/templates.ts";
import { chooseModel, fallbackSettings } from "../../core/host/models/choice.ts";
import { costOf } from "../../core/host/models/pricing.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Template } from "../../core/host/store/jobs.ts";
import { recordOf } from "../../core/host/store/records.ts";
import type { Json } from "../../core/json.ts";
import { identityOf, rootOf, type ScriptSource, type Session } from "../../core/session.ts";
import type { Settings } from "../../core/settings/index.ts";
import { NO_USAGE } from "../../core/usage.ts";
import type { Program } from "../../sandbox/engine.ts";
import { callsOf, type JournalSlice, type JournalStart } from "../../sandbox/journal.ts";
import { languageFor } from "../../core/settings/scripts.ts";
import { NOT_JOURNALED } from "../../sandbox/cpython/protocol.ts";
import type { Prompt } from "../media/prompt.ts";
import type { Backend } from "../sessions/backend.ts";
import { checkRules } from "../sessions/check-rules.ts";
import { callNewHost, type NewHost } from "../sessions/host.ts";
import { checkIdentity } from "../sessions/identity.ts";
import { findSession } from "../sessions/lookup.ts";
import { savedPart, type UserOptions, variablesOfJob, withMovedSecrets } from "../sessions/secrets.ts";
import { pack, promptDefaults, type ScriptDetails, scriptSource } from "../sessions/submit.ts";
import { placeOf, type SettingsOptions, settleSettings, storedSettings } from "../sessions/turn-settings.ts";

const DEFAULT_KEEP = 100;

/** What a schedule runs: a prompt, a script, or a session's last good script with that session's settings. */
export type Job = { prompt: Prompt } | ({ source: string } & ScriptDetails) | { sessionId: string; input?: Json };

export interface VersionOptions extends SettingsOptions, UserOptions {
  /** In every run, approve all that policy does not deny. */
  yes?: boolean;
  /** How many completed runs stay. Default: 100. Runs that failed always do. */
  keep?: number | "all";
  /** After a failed run, the model proposes a patch for a person to approve. */
  repair?: boolean;
}

interface VersionRequest extends VersionOptions {
  /** Without it, that of `before`. */
  job: Job | undefined;
  input?: Json;
  /** Whether the settings of `before` give way to those of the configuration files. */
  reload?: boolean;
  /** The version whose place it takes, with the job's queue and environment. */
  before?: { template: Template; taskQueue: string; env: Environment | undefined };
}

interface Version {
  template: Omit<Template, "scheduleId" | "when" | "createdAt" | "version">;
  taskQueue: string;
  env: Environment;
  warnings: string[];
}

export async function makeVersion(backend: Backend, request: VersionRequest): Promise<Version> {
  const { job, before, reload } = request;
  const old = before?.template;
  const { yes = old?.input.yes, repair = old?.repair, keep = old ? (old.keep ?? "all") : DEFAULT_KEEP } = request;
  const session = job && "sessionId" in job ? await findSession(backend.store, job.sessionId) : undefined;
  const warnings: string[] = [];
  const script = await scriptOf(backend, request, session, warnings);
  if (!script && repair) throw new UsageError("--repair patches a script, and this job runs a prompt. Leave it out.");
  if (!script && request.input !== undefined) throw new UsageError("A prompt takes no input. Leave it out.");

  const home = old ? { workspace: old.workspace, taskQueue: before.taskQueue } : session;
  const place = placeOf(backend, request.workspace, request.workspace === undefined || old ? home : undefined);
  const base = session ? await storedSettings(backend.store, session) : old && !reload ? settingsIn(old) : undefined;
  const inherited = session && movedSecrets(readEnvironment(backend.home, session.id) ?? {});
  const source = session
    ? { ...session, secrets: await backend.store.secrets.of(rootOf(session)) }
    : old && { ...old, id: old.scheduleId };
  if (source) checkIdentity(source, request, session ? "session" : "job");
  const identity = identityOf(source ?? request);
  const own = variablesOfJob(backend, source, request);
  const env = withOwnVariables({ ...before?.env, ...place.env, ...inherited }, own.variables);
  const usesModel = !script || repair === true;
  const settled = await settleSettings({ ...request, ...place, ...identity, env, base, usesModel });
  const variables = own.isOwners ? withMovedSecrets(own.variables, identity, settled.env) : own.variables;
  const saved = savedPart(backend, identity, settled.env, variables);
  const host = { ...place, ...settled, ...identity, env: saved, variables };
  if (repair && script && languageFor(script.language, settled.settings) === "cpython")
    throw new UsageError(`${NOT_JOURNALED}, so --repair could not test a patch. Leave it out.`);
  if (repair && !place.remote) await checkRepairModel(settled.settings, settled.env);
  await checkRules(backend, host, base);

  const settings = recordOf(settled.settings);
  const packed = script
    ? await pack({ kind: "script", script: await checkScript(backend, host, script, warnings) }, place.workspace)
    : job && "prompt" in job
      ? await pack({ kind: "prompt", prompt: job.prompt }, place.workspace, promptDefaults(host))
      : { ...old!, records: old!.records.filter(({ hash }) => hash !== old!.settings), warnings: [] };
  const template = {
    workspace: place.workspace,
    title: packed.title,
    settings: settings.hash,
    input: { ...packed.input, yes },
    records: [settings, ...packed.records],
    keep: keep === "all" ? undefined : keep,
    repair,
    user: identity.user,
    context: identity.context,
    secrets: sealVariables(backend.env, variables),
  };
  return { ...host, template, warnings: [...settled.warnings, ...packed.warnings, ...warnings] };
}

/** Undefined if the job runs a prompt. */
async function scriptOf(
  backend: Backend,
  { job, before, input }: VersionRequest,
  session: Session | undefined,
  warnings: string[],
): Promise<ScriptSource | undefined> {
  if (job && "prompt" in job) return undefined;
  const old = before && scriptIn(before.template);
  const script =
    job && "source" in job
      ? scriptSource(job.source, {
          language: job.language ?? old?.language,
          name: job.name ?? old?.name,
          input: old?.input,
        })
      : session
        ? await lastGoodScript(backend, session, warnings)
        : old;
  // Null is an input too.
  const given = input === undefined ? job?.input : input;
  return script && given !== undefined ? { ...script, input: given } : script;
}

async function lastGoodScript({ store }: Backend, session: Session, warnings: string[]): Promise<ScriptSource> {
  const laps = await recordsOfRun(store.events.read(session.id));
  const [first, last] = [laps[0], laps.at(-1)];
  if (!first || !last?.completed)
    throw new UsageError(`No script of the session ${session.id} has completed. Give a script's file instead.`);
  const programOf = async ({ journal }: ScriptRecord): Promise<Program> =>
    ((await store.records.readChain(journal).next()).value as { program: Program }).program;
  const stored = new Set<unknown>();
  let looksBack = false;
  for await (const { name, args, outcome } of callsOf(
    store.records.readChain<JournalStart | JournalSlice>(first.journal),
  )) {
    const { key } = Object(args) as { key?: string };
    if (name === "store") stored.add(key);
    const isInherited = name === "load" && !stored.has(key) && outcome?.ok === true && outcome.value !== null;
    looksBack ||= isInherited || name === "previous_results";
  }
  if (looksBack)
    warnings.push(
      "The script uses what earlier scripts of its session stored or returned. A job's runs start with none.",
    );
  // An amend may have fixed the source in a later lap, but a run starts as the first lap did.
  const { language, source } = await programOf(last);
  return { language, source, input: (await programOf(first)).input, name: session.checkpoint.title };
}

/** Gives the script back without a first line for the ledger, since each run starts a new session. */
async function checkScript(
  backend: Backend,
  host: NewHost & { remote: boolean },
  script: ScriptSource,
  warnings: string[],
): Promise<ScriptSource> {
  try {
    return { ...script, source: await callNewHost<string>(backend, host, "checkJob", { ...script }) };
  } catch (error) {
    if (!(error instanceof UnavailableError && host.remote)) throw error;
    warnings.push(`The script was not checked. ${error.message}`);
    return script;
  }
}

/** Found now, and not when a run has failed in the night. */
async function checkRepairModel(settings: Settings, env: Environment): Promise<void> {
  const choice = chooseModel(settings, env);
  if (choice.provider === "offline")
    throw new UsageError("--repair needs a model. Set a key such as ANTHROPIC_API_KEY, or name one with --model.");
  const fallback = fallbackSettings(settings);
  for (const priced of fallback ? [choice, chooseModel(fallback, env)] : [choice]) {
    if ((await costOf(settings, priced, NO_USAGE)) === null)
      throw new UsageError(
        `A repair has a cost limit, and the price of ${priced.model} is unknown. Add it to "prices" in the configuration.`,
      );
  }
}
