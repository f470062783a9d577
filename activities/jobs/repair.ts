// A repair is a session with one turn, which runs the script below. The model works in a read-only subagent, so the
// turn's limits bound it, and the patch is applied by a call that needs approval like any other.
import { timed } from "../../core/events.ts";
import { createRun, goodRuns, jobEnvironment, openRepairOf, originIn } from "../../core/host/jobs/runs.ts";
import { scriptIn, settingsIn, withScript } from "../../core/host/jobs/templates.ts";
import { homeOf } from "../../core/host/paths.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { formatRule } from "../../core/policy/rule.ts";
import { APPLY_PATCH } from "../../core/schedule.ts";
import { firstCheckpoint, type Session } from "../../core/session.ts";
import type { Settings } from "../../core/settings/index.ts";
import { admit } from "../engine/calls/gate.ts";
import { EXPIRY } from "../engine/script/arrivals.ts";
import type { Services } from "../engine/step/services.ts";
import { findPattern } from "../engine/toolbox/exposure.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";
import { callsIn, type Failure, failureOf, withToolboxOf } from "./failed-run.ts";
import { repairPrompt } from "./repair-prompt.ts";
import { REPAIR_TOOLS } from "./repair-tools.ts";

/** In dollars, for a job with no `max_cost`. */
const DEFAULT_COST_LIMIT = 1;

/** Nobody attends a repair until it has a patch. */
const WAITS = ["ask_user", "wait_for_event"];

const SCRIPT = `const words = await subagent({ prompt: input.prompt }).catch((error) => error.message);
const patch = await repair.accepted();
if (!patch) throw new Error(\`No patch was proposed. \${input.otherwise}\\nThe model's turn ended with: \${words}\`);
return await repair.apply(patch).catch((error) => {
  throw new Error(\`\${error.message} \${input.otherwise}\`);
});
`;

/** Returns the repair's session, unless the run gets none. Then its log says why. */
export async function beginRepair(services: Services, job: StoredJob, run: Session): Promise<string | undefined> {
  const { store } = services;
  const id = `${run.id}-repair`;
  const existing = await store.sessions.get(id);
  if (existing?.lastInput) return id;
  const failure = await failureOf(store, run);
  const last = existing || job.repairId === null ? undefined : await store.sessions.get(job.repairId);
  const denial = last && (await denialIn(store, last));
  const objection = existing ? undefined : await objectionTo(store, job, failure, denial ? undefined : last);
  if (objection || !failure) return void (await tell(store, run, `This run gets no repair: ${objection}.`));

  const home = homeOf(services.env);
  const env = jobEnvironment(home, job.hash);
  const { settings, rules } = await withToolboxOf(services, run, env, async (toolbox) => ({
    settings: recordOf(repairSettings(settingsIn(job.current), failure, toolbox)),
    rules: await rulesForReads(store, toolbox, failure),
  }));
  const { scheduleId, version } = job.current;
  const title = `Repair ${scheduleId}`;
  const prompt = repairPrompt(scheduleId, failure, last?.job?.version === version ? denial : undefined);
  const otherwise = `The job stays at version ${version}, and the run ${run.id} stays failed. Firings go on, and each starts the script from its top.`;
  const script = { language: "typescript", source: SCRIPT, input: { prompt, otherwise }, name: title } as const;
  const blank = { ...job.current, title, settings: settings.hash, records: [settings] };
  // The job's --yes was given to its script, and not to a model.
  const template = withScript({ ...blank, input: { kind: "resume" } }, script);
  const origin = originIn(job, id, run.taskQueue);
  origin.job = { template: job.hash, version, repairs: run.id };

  const session = {
    origin,
    checkpoint: firstCheckpoint(settings.hash, title),
    records: [settings],
    rules,
    secrets: template.secrets,
  };
  if (!existing && !(await store.jobs.beginRepair(job, session))) {
    const now = await store.jobs.get(job.hash);
    return now && beginRepair(services, now, run);
  }
  await tell(store, run, `The session ${id} is repairing this run.`);
  return (await createRun(store, home, { origin, template, env, inputId: "schedule" })) && id;
}

function tell(store: Store, run: Session, text: string): Promise<unknown> {
  return store.events.append(run.id, [timed({ type: "notice", level: "info", text })]);
}

/** `unheeded` is the job's last repair, unless a person denied its patch. */
async function objectionTo(
  store: Store,
  job: StoredJob,
  failure: Failure | undefined,
  unheeded: Session | undefined,
): Promise<string | undefined> {
  if (!failure) return "no script of it failed";
  if (failure.script.source !== scriptIn(job.current)?.source) return "the job's script has been changed since";
  const open = await openRepairOf(store, job);
  if (open) return `the job is being repaired in ${open.id}`;
  // Otherwise a job that fails every minute would pay for a model every minute, with nobody looking.
  if (unheeded?.job?.version !== job.current.version) return undefined;
  const [good] = await goodRuns(store, job);
  if (good && good.updatedAt > unheeded.createdAt) return undefined;
  return `the last repair, ${unheeded.id}, changed nothing. The model is called again once a run has completed, or the job is updated`;
}

/** What a repair's script was told, if a person denied its patch. */
async function denialIn(store: Store, repair: Session): Promise<string | undefined> {
  let isDenied = false;
  for await (const event of store.events.read(repair.id)) {
    if (event.type === "decision" && event.tool === APPLY_PATCH) isDenied = !event.approved && event.by !== EXPIRY;
    if (isDenied && event.type === "tool_result" && event.name === APPLY_PATCH)
      return event.error?.message.replace(/^.*?did not run\. /, "");
  }
  return undefined;
}

function repairSettings(settings: Settings, { script }: Failure, { tools, missing }: Toolbox): Settings {
  const { policy } = settings;
  const needed = ["subagent", ...REPAIR_TOOLS];
  const spares = (pattern: string): boolean => needed.every((name) => !findPattern([pattern], name));
  // `read_only` lets a tool pass that declares only the network, though it may well send something.
  const unproven = [...tools]
    .filter(([, { tool }]) => !tool.conduct && tool.effects.join() === "network")
    .map(([name]) => formatRule(name));
  const isKept = (rule: string): boolean => rule !== "subagent";
  return {
    ...settings,
    policy: {
      ...policy,
      read_only: true,
      ask: policy.ask.filter(isKept),
      deny: [...policy.deny.filter(isKept), ...unproven],
    },
    language: script.language,
    max_cost: settings.max_cost || DEFAULT_COST_LIMIT,
    // A limit on time would count the wait for a person.
    max_seconds: 0,
    max_subagent_depth: 1,
    snapshots: false,
    tools: settings.tools && [...settings.tools, "subagent"],
    disabled_tools: [...settings.disabled_tools, ...WAITS, ...missing.map(({ name }) => name)].filter(spares),
  };
}

/** The model may read, unasked, from the services that the run read from. Files that may hold secrets still ask. */
async function rulesForReads(store: Store, toolbox: Toolbox, failure: Failure): Promise<string[]> {
  const rules = new Set<string>();
  const seen = new Set<string>();
  for (const { name, args, conduct, outcome } of await callsIn(store, toolbox, failure)) {
    const target = `${name} ${conduct.host}`;
    const wasMade = outcome !== undefined && (outcome.ok || outcome.error.name !== "Denied");
    if (conduct.kind !== "remote-read" || !wasMade || seen.has(target)) continue;
    seen.add(target);
    const admitted = await admit(toolbox, name, args);
    if ("ask" in admitted) for (const rule of admitted.ask?.rules ?? []) rules.add(rule);
  }
  return [...rules];
}
