// A session's files are on one machine's disk, while any worker of its queue may be handed its next step. The store says
// which disk, so that a worker without them can tell that they are elsewhere and not simply empty.
import { randomUUID } from "node:crypto";
import { existsSync, opendirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { rootOf, type Session, type SessionOrigin } from "../../session.ts";
import { splitPrompt } from "../../transcript.ts";
import { isAttachedPath } from "../../workspace-files.ts";
import { createOnce } from "../files/create-once.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import { DISK_MARK, makePrivateFolder, SESSION_DATABASE, sessionFolder } from "../paths.ts";
import type { Disk } from "../store/disks.ts";
import type { Store } from "../store/index.ts";
import { homeTaskQueue } from "../temporal.ts";
import { filesUsedInLog } from "./format-1.ts";

export interface FileUse {
  workspace: boolean;
  /** The session's database, its commands, or a path outside the workspace. */
  home: boolean;
}

/** A session, as one worker sees it. */
interface Site {
  store: Store;
  home: string;
  session: SessionOrigin;
}

const folderOf = ({ home, session }: Site): string => sessionFolder(home, rootOf(session));
const queueOfHome = ({ home }: Site): string => homeTaskQueue({ PERDURE_HOME: home });

function identityOf(folder: string): string | undefined {
  const stats = statSync(folder, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.ino}.${stats.birthtimeNs}`;
}

function isEmpty(folder: string): boolean {
  const entries = opendirSync(folder);
  try {
    return entries.readSync() === null;
  } finally {
    entries.closeSync();
  }
}

/** Containers of one image share the identity of its folders, until a write gives a container its own. */
function makeOwn(folder: string): void {
  try {
    const { atimeMs, mtimeMs } = statSync(folder);
    utimesSync(folder, atimeMs / 1000, mtimeMs / 1000);
  } catch {
    // A folder that cannot be written to is the same in all of them.
  }
}

/** `known` is the workspace's identity when it was first used. A copy of it will do, but not an empty stand-in. */
function lackOfWorkspace(site: Site, known: string | undefined): string | undefined {
  const { workspace, taskQueue } = site.session;
  const identity = identityOf(workspace);
  if (identity !== undefined && (known === undefined || identity === known || !isEmpty(workspace))) return undefined;
  // A home's own queue has no other worker to wait for. Its user has removed the folder, and tools say so.
  if (taskQueue === queueOfHome(site)) return undefined;
  return `the workspace ${workspace}, which is ${identity ? "empty" : "missing"} on ${hostname()}`;
}

/** Without a mark, the home is known by the files themselves, or by the queue, which format 1 named after it. */
function isHomeOf(site: Site, { mark }: Disk): boolean {
  const folder = folderOf(site);
  if (mark !== undefined) return unlessMissing(() => readFileSync(join(folder, DISK_MARK), "utf8")) === mark;
  const hasOwnFiles = [SESSION_DATABASE, "processes"].some((name) => existsSync(join(folder, name)));
  return hasOwnFiles || site.session.taskQueue.startsWith(queueOfHome(site));
}

function lackOf(site: Site, disk: Disk): string | undefined {
  const { mark, workspace } = disk;
  if (isHomeOf(site, disk))
    return workspace === undefined ? undefined : lackOfWorkspace(site, mark === undefined ? undefined : workspace);
  if (!disk.home && mark === undefined) return lackOfWorkspace(site, workspace);
  if (!disk.home && disk.hostname === hostname() && workspace === identityOf(site.session.workspace)) return undefined;
  const where = disk.hostname ? `a PERDURE_HOME on ${disk.hostname}` : "another PERDURE_HOME";
  return `the session's local files, which it used with ${where}`;
}

async function diskOf({ store, session }: Site): Promise<Disk | undefined> {
  const id = rootOf(session);
  const disk = await store.disks.get(id);
  if (!disk || Object.keys(disk).length > 0) return disk;
  const used = await filesUsedInLog(store, id);
  await store.disks.replace(id, disk, used);
  return store.disks.get(id);
}

/** The files that a session's first prompt brought. Only its first step is told, since its user may remove them later. */
async function attachedFiles({ events }: Store, { id, traceId, parent, checkpoint }: Session): Promise<string[]> {
  if (parent || checkpoint.turn.kind !== "prompt" || checkpoint.turn.number > 1 || checkpoint.usage.steps > 0)
    return [];
  for await (const event of events.read(id)) {
    // The log of a fork or an import starts with another session's prompt.
    if (event.type === "session" && event.state === "running" && event.traceId !== traceId) break;
    if (event.type === "user_message") return splitPrompt(event.text).files.filter(isAttachedPath);
  }
  return [];
}

/** They were saved before there was a session to tie to a disk. So it is tied to the first worker that has them. */
async function claimAttachedFiles(site: Site & { session: Session }): Promise<string | undefined> {
  const { store, session } = site;
  const paths = await attachedFiles(store, session);
  if (paths.length === 0 || session.taskQueue === queueOfHome(site)) return undefined;
  const absent = paths.find((path) => !existsSync(join(session.workspace, path)));
  if (absent) return `the attached file ${join(session.workspace, absent)}, which is missing on ${hostname()}`;
  return claimFiles(site, { workspace: true, home: false });
}

/** What this worker lacks of the files that the session has used or was given, if anything. */
export async function missingFiles(site: Site & { session: Session }): Promise<string | undefined> {
  const disk = await diskOf(site);
  return disk ? lackOf(site, disk) : claimAttachedFiles(site);
}

/** Ties the session to this worker's disk before it uses files there. If they are not here, it gives what is missing. */
export async function claimFiles(site: Site, use: FileUse): Promise<string | undefined> {
  const { store, session } = site;
  for (;;) {
    const disk = await diskOf(site);
    const isFirstInWorkspace = use.workspace && disk?.workspace === undefined;
    const lack = (disk && lackOf(site, disk)) ?? (isFirstInWorkspace ? lackOfWorkspace(site, undefined) : undefined);
    if (lack || (disk?.mark && !isFirstInWorkspace && (disk.home || !use.home))) return lack;
    // A plan can be made for a session that is not stored.
    if (!(await store.sessions.get(rootOf(session)))) return undefined;

    const file = join(makePrivateFolder(folderOf(site)), DISK_MARK);
    createOnce(file, randomUUID());
    const claimed: Disk = { ...disk, mark: readFileSync(file, "utf8"), hostname: hostname() };
    if (use.home) claimed.home = true;
    if (isFirstInWorkspace || disk?.workspace === "") {
      if (session.taskQueue !== queueOfHome(site)) makeOwn(session.workspace);
      claimed.workspace = identityOf(session.workspace) ?? "";
    }
    if (await store.disks.replace(rootOf(session), disk, claimed)) return undefined;
  }
}
