// What each method of the library accepts. A misspelt option is an error, since ignoring it could drop a limit or a
// `dryRun`. Each list is tied to its type, so the compiler notices when the two part.

import { z } from "zod";
import type { DiffOptions } from "../core/changes.ts";
import { isMachineVariable } from "../core/host/environment/variables.ts";
import type { RewindRequest } from "../core/host/history/rewind-plan.ts";
import { SESSION_STATES } from "../core/session.ts";
import { language } from "../core/settings/scripts.ts";
import { checkOptions, signalOption as signal, userName as user } from "../core/options.ts";
import { oneLine } from "../core/text.ts";
import type { DeleteOptions, GcOptions } from "./history/delete.ts";
import type { ForkOptions } from "./history/fork.ts";
import type { ImportOptions } from "./history/import.ts";
import type { MessageOptions } from "./insight/messages.ts";
import type { ReplayOptions } from "./insight/replay.ts";
import type { BacktestOptions } from "./insight/backtest.ts";
import type { ScheduleChanges, ScheduleOptions } from "./schedules/index.ts";
import type { JobRunOptions } from "./schedules/start.ts";
import type { AmendOptions, ResolveOptions } from "./sessions/amend.ts";
import type { PlanOptions } from "./sessions/plans.ts";
import type { ConnectOptions } from "./sessions/backend.ts";
import type { AttachOptions } from "./sessions/control.ts";
import type { ApproveOptions, DecisionOptions, DenyOptions } from "./sessions/decisions.ts";
import type { EmitOptions } from "./sessions/emit.ts";
import type { EventOptions } from "./sessions/events.ts";
import type { HostOptions } from "./sessions/host.ts";
import type { PermissionOptions } from "./sessions/permissions.ts";
import type { OutlookOptions } from "./sessions/outlook.ts";
import type { DecisionsOptions, InboxOptions, ListOptions, PeriodOptions } from "./sessions/queries.ts";
import type { UserOptions } from "./sessions/secrets.ts";
import type { ScriptDetails, TurnOptions } from "./sessions/submit.ts";

export type Fields<Options> = Record<keyof Options, z.ZodType>;

const text = z.string();
const flag = z.boolean();
const count = z.int().min(0);
const object = z.custom((value) => typeof value === "object" && value !== null, "expected an object");
const callback = z.custom((value) => typeof value === "function", "expected a function");

const files = { workspace: text, configFile: text, mcpConfig: text };
const settings = { ...files, project: text, settings: object, confirmTrust: callback };
const secrets = z.record(text, text.max(100_000)).superRefine((given, check) => {
  for (const name of Object.keys(given))
    if (!/^[A-Za-z_]\w*$/.test(name) || isMachineVariable(name))
      check.addIssue(
        `"${oneLine(name)}" cannot name a secret. Use letters, digits and _, and no variable of the system, Perdure or Temporal`,
      );
});
const context = z.custom(
  (given) => z.json().safeParse(given).success && JSON.stringify(given).length <= 100_000,
  "expected plain JSON of up to 100,000 characters, with no undefined, Date or class in it",
);
const identity = { user, context, secrets } satisfies Fields<UserOptions>;
const host = { ...settings, ...identity, sessionId: text } satisfies Fields<HostOptions>;
const script = { language, input: z.unknown(), name: text } satisfies Fields<ScriptDetails>;
const decision = { request: text, by: text } satisfies Fields<DecisionOptions>;
const choice = { ...decision, request: z.union([text, z.array(text).min(1)]), all: flag };
const turn = {
  ...host,
  id: text,
  yes: flag,
  by: text,
  signal,
  idempotencyKey: text.min(1).max(255),
  output: object,
  mentions: z.union([flag, text]),
  downloads: flag,
} satisfies Fields<TurnOptions>;
const { workspace: _, ...settingsInPlace } = settings;
const schedule = {
  ...settingsInPlace,
  ...identity,
  yes: flag,
  keep: z.union([z.int().min(1), z.literal("all")], 'expected a whole number, 1 or more, or "all"'),
  repair: flag,
  every: text,
  cron: text,
  timezone: text,
  onDemand: flag,
};

const query = { workspace: text, user, allUsers: flag, limit: count, after: text };
const period = { ...query, since: z.date(), until: z.date() } satisfies Fields<PeriodOptions>;

const OPTIONS = {
  connect: { env: object, taskQueue: text } satisfies Fields<ConnectOptions>,
  turn,
  script: { ...turn, ...script },
  amend: { ...turn, ...script, force: flag, dryRun: flag } satisfies Fields<AmendOptions>,
  resolve: { call: text, done: flag, value: z.unknown(), retry: flag, by: text } satisfies Fields<ResolveOptions>,
  plan: { request: text } satisfies Fields<PlanOptions>,
  planScript: { ...host, ...script },
  attach: { signal, yes: flag, input: z.int().min(1) } satisfies Fields<AttachOptions>,
  searchTools: { ...host, limit: z.int().min(1) },
  follow: { signal },
  approve: {
    ...choice,
    always: flag,
    project: flag,
    server: flag,
    plan: text,
    strike: z.array(count),
  } satisfies Fields<ApproveOptions>,
  deny: { ...choice, reason: text } satisfies Fields<DenyOptions>,
  answer: decision,
  emit: { key: text } satisfies Fields<EmitOptions>,
  permissions: { sessionId: text, workspace: text } satisfies Fields<PermissionOptions>,
  list: { ...query, state: z.enum(SESSION_STATES), search: text, scorecard: flag } satisfies Fields<ListOptions>,
  inbox: { ...query, approver: flag, bySession: flag } satisfies Fields<InboxOptions>,
  costs: period,
  decisions: { ...period, sessionId: text } satisfies Fields<DecisionsOptions>,
  forget: { before: z.date() },
  messages: { after: count, limit: count } satisfies Fields<MessageOptions>,
  delete: { keepDecisions: flag } satisfies Fields<DeleteOptions>,
  events: { after: count, follow: flag, signal } satisfies Fields<EventOptions>,
  fork: { id: text, turn: z.number() } satisfies Fields<ForkOptions>,
  rewind: {
    turns: z.number(),
    undo: z.union([flag, z.int().min(1)]),
    force: flag,
    dryRun: flag,
    step: count,
  } satisfies Fields<RewindRequest>,
  diff: { turn: z.union([z.int().min(1), z.literal("last")]) } satisfies Fields<DiffOptions>,
  import: { ...files, id: text } satisfies Fields<ImportOptions>,
  gc: { olderThanMs: z.number().min(0) } satisfies Fields<GcOptions>,
  replay: { number: z.number(), edit: object } satisfies Fields<ReplayOptions>,
  job: { prompt: z.unknown(), source: text, sessionId: text, ...script },
  schedule: { ...schedule, workspace: text, id: text } satisfies Fields<ScheduleOptions>,
  scheduleChanges: {
    ...schedule,
    job: object,
    version: z.int().min(1),
    input: z.unknown(),
    reload: flag,
  } satisfies Fields<ScheduleChanges>,
  jobRun: { input: z.unknown(), idempotencyKey: turn.idempotencyKey, signal } satisfies Fields<JobRunOptions>,
  backtest: {
    scheduleId: text,
    runs: z.int().min(1),
    sessionIds: z.array(text),
    language,
  } satisfies Fields<BacktestOptions>,
  backtestFiles: { language },
  outlook: { ...host, id: text, switchTo: object } satisfies Fields<OutlookOptions>,
  host,
};

export function checked<Options>(kind: keyof typeof OPTIONS, options: Options): Options {
  return checkOptions(OPTIONS[kind], options);
}
