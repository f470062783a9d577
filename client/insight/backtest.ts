// A backtest is the engine's work, so it runs in a process of its own. That needs no stack: it is sent the records.
import { fork } from "node:child_process";
import { type Backtest, BACKTEST_RUNS, backtestOf, type Findings, joinScripts } from "../../core/backtest.ts";
import { UnavailableError, UsageError } from "../../core/errors.ts";
import { recordsOfRun } from "../../core/host/jobs/records.ts";
import { goodRuns } from "../../core/host/jobs/runs.ts";
import { scriptIn } from "../../core/host/jobs/templates.ts";
import { builtFile } from "../../core/host/paths.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Language } from "../../core/settings/scripts.ts";
import { type BacktestReply, type BacktestRequest, readPastScript } from "../../sandbox/past-script.ts";
import { NOT_JOURNALED } from "../../sandbox/cpython/protocol.ts";
import { jobsNamed } from "../schedules/lookup.ts";
import { importsOf, type Recording, recordingInFile, recordingInStore } from "./recording.ts";

/** Give `scheduleId` or `sessionIds`. */
export interface BacktestOptions {
  scheduleId?: string;
  /** With `scheduleId`: how many of its last good runs. Default: 10. */
  runs?: number;
  sessionIds?: string[];
  /** Default: that of the recorded script. */
  language?: Language;
}

/** @internal */
export async function backtestInStore(store: Store, source: string, options: BacktestOptions): Promise<Backtest> {
  const { scheduleId, sessionIds = [], runs, language } = options;
  if ((scheduleId === undefined) === (sessionIds.length === 0))
    throw new UsageError("Say what to test against: a schedule or sessions, and not both.");
  if (runs !== undefined && scheduleId === undefined) throw new UsageError("A number of runs goes with a schedule.");
  const ids = scheduleId === undefined ? sessionIds : await lastGoodRuns(store, scheduleId, runs ?? BACKTEST_RUNS);
  // A job's oldest run can be removed at any moment, to make room for a new one.
  const isGone = async (id: string): Promise<boolean> => scheduleId !== undefined && !(await store.sessions.get(id));
  return withBacktester({ source, language }, ids, (id) => recordingInStore(store, id), isGone);
}

export function backtestInFiles(source: string, paths: string[], language?: Language): Promise<Backtest> {
  if (!Array.isArray(paths) || paths.length === 0)
    throw new UsageError('Give a list of files, as "perdure export" wrote them.');
  return withBacktester({ source, language }, paths, recordingInFile, async () => false);
}

async function lastGoodRuns(store: Store, scheduleId: string, count: number): Promise<string[]> {
  const [job] = await jobsNamed(store, scheduleId);
  if (!scriptIn(job.current))
    throw new UsageError(`The job ${scheduleId} runs a prompt. Test against one of its sessions.`);
  return (await goodRuns(store, job)).slice(0, count).map(({ id }) => id);
}

type Edit = { source: string; language: Language | undefined };
type Ask = (request: BacktestRequest) => Promise<BacktestReply>;

/** One run is in memory at a time. */
async function withBacktester(
  edit: Edit,
  names: string[],
  open: (name: string) => Promise<Recording>,
  isGone: (name: string) => Promise<boolean>,
): Promise<Backtest> {
  const child = fork(builtFile("worker/backtest.js"), {
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const died = new Promise<never>((_, reject) => {
    child.once("error", reject);
    child.once("exit", (code, signal) =>
      reject(new UnavailableError(`The backtest's process ended (${signal ?? code}).`)),
    );
  });
  died.catch(() => {});
  const ask: Ask = (request) =>
    Promise.race([died, new Promise<BacktestReply>((done) => child.once("message", done).send(request))]);
  const runs: Backtest["runs"] = [];
  try {
    for (const name of names) {
      try {
        runs.push(await backtestRun(ask, edit, await open(name)));
      } catch (error) {
        if (!(await isGone(name))) throw error;
      }
    }
    return backtestOf(runs);
  } finally {
    if (child.connected) child.disconnect();
  }
}

async function backtestRun(
  ask: Ask,
  { source, language }: Edit,
  recording: Recording,
): Promise<Backtest["runs"][number]> {
  const { sessionId, workspace } = recording;
  const imports = await importsOf(recording);
  const found: Findings[] = [];
  for (const { journal, startedAt } of await recordsOfRun(recording.events())) {
    const past = await readPastScript(recording.readChain(journal), startedAt);
    if (!past) continue;
    if ([language, past.journal[0].program.language].includes("cpython"))
      throw new UsageError(`${NOT_JOURNALED}, so it cannot be backtested.`);
    const edit = { source, language: language ?? past.journal[0].program.language };
    const reply = await ask({ edit, past, workspace, imports });
    if ("error" in reply)
      throw new UsageError(
        `The script cannot run with the functions that ${sessionId} had. ${reply.error.name}: ${reply.error.message}`,
      );
    found.push(reply.found);
  }
  if (found.length > 0) return joinScripts(sessionId, found);
  throw new UsageError(`No script of the session ${sessionId} ran to its end, so there is nothing to test against.`);
}
