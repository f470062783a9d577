// Temporal's histories hold previews of prompts, files and output, so they must go with their session. Temporal may be
// down at that moment. So a delete first leaves a note in the home, and whoever next has a connection carries it out.
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { codeOf } from "../../errors.ts";
import { FIRING_PREFIX } from "../../schedule.ts";
import { listFolder } from "../files/look.ts";
import { replaceFile } from "../files/replace-file.ts";
import { makePrivateFolder, temporalDatabase } from "../paths.ts";
import { hashOf } from "../store/records.ts";
import { vacuum } from "../store/vacuum.ts";

const FOLDER = "histories-to-delete";
const GRPC_NOT_FOUND = 5;
const PATIENCE_MS = 30_000;
const IDS_PER_QUERY = 50;

/** Another home, or a later session, can have workflows with the same ids. The queue and the time tell them apart. */
interface Note {
  workflowIds: string[];
  taskQueue: string;
  deletedAt: number;
}

type Noted = Omit<Note, "workflowIds"> & { id: string };
type Run = { workflowId: string; runId: string };

export function noteHistories(home: string, taskQueue: string, workflowIds: string[]): void {
  const text = JSON.stringify({ workflowIds, taskQueue, deletedAt: Date.now() } satisfies Note);
  replaceFile(join(makePrivateFolder(join(home, FOLDER)), `${hashOf(text)}.json`), text);
}

/** Carries out the home's notes. If it throws, they stay for the next time. */
export async function deleteNotedHistories(home: string, connect: () => Client | Promise<Client>): Promise<void> {
  const folder = join(home, FOLDER);
  const names = listFolder(folder).filter((name) => name.endsWith(".json"));
  if (names.length === 0) return;
  const client = await connect();
  const isLocal = existsSync(temporalDatabase(home));
  const notes: Note[] = [];
  for (const name of names) {
    // Another process may have finished it, and a power cut can leave it empty.
    const text = await readFile(join(folder, name), "utf8").catch(() => "");
    if (text !== "") notes.push(JSON.parse(text) as Note);
  }
  const noted = notes.flatMap(({ workflowIds, ...note }) => workflowIds.map((id): Noted => ({ id, ...note })));
  const patiently = <T>(work: () => Promise<T>): Promise<T> => client.withDeadline(Date.now() + PATIENCE_MS, work);
  const deleted: Run[] = [];
  for (let start = 0; start < noted.length; start += IDS_PER_QUERY) {
    for (const run of await patiently(() => runsOf(client, noted.slice(start, start + IDS_PER_QUERY)))) {
      await patiently(() => deleteRun(client, run));
      deleted.push(run);
    }
  }
  if (isLocal) {
    // Temporal deletes in the background, and its file must not be rewritten before it has. A run leaves the lists first.
    for (const run of deleted) await patiently(() => untilGone(client, run));
    await vacuum(temporalDatabase(home));
  }
  for (const name of names) await rm(join(folder, name), { force: true });
}

/** Every run of these workflows. The firing of a schedule comes first: it holds its session's last answer. */
async function runsOf(client: Client, noted: Noted[]): Promise<Run[]> {
  const runs: Run[] = [];
  const query = `WorkflowId IN (${noted.map(({ id }) => JSON.stringify(id)).join()})`;
  for await (const run of client.workflow.list({ query })) {
    const isMeant = ({ id, taskQueue, deletedAt }: Noted): boolean =>
      run.workflowId === id && run.taskQueue === taskQueue && run.startTime.getTime() <= deletedAt;
    if (!noted.some(isMeant)) continue;
    runs.push(run);
    const { workflowId, runId } = run.parentExecution ?? {};
    if (workflowId?.startsWith(FIRING_PREFIX) && runId) runs.unshift({ workflowId, runId });
  }
  return runs;
}

async function untilGone({ workflowService, options: { namespace } }: Client, execution: Run): Promise<void> {
  while (await unlessGone(workflowService.describeWorkflowExecution({ namespace, execution }))) await delay(50);
}

async function deleteRun(
  { workflowService, options: { namespace } }: Client,
  { workflowId, runId }: Run,
): Promise<void> {
  await unlessGone(workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } }));
}

/** Undefined if Temporal has no such run. */
function unlessGone<Reply>(request: Promise<Reply>): Promise<Reply | undefined> {
  return request.catch((error: unknown) => (codeOf(error) === GRPC_NOT_FOUND ? undefined : Promise.reject(error)));
}
