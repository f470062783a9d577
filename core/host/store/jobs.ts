import type { Hash } from "../../json.ts";
import type { Identity, Input, SealedSecrets } from "../../session.ts";
import { content, type Database, required, searchable, type Statement, statement } from "./database.ts";
import { insertRecords, recordOf, type StoredRecord } from "./records.ts";
import { insertSession, type NewSession } from "./sessions.ts";

// A job's versions are records, kept from being swept by holds under names that no session can have. The first
// versions are all held by HOLDER, and each job's later ones by a name of the job's own, with the version as the step.
const HOLDER = ".schedules";

/** One version of a job: all that its sessions start from. This is a stored format. */
export interface Template extends Identity {
  scheduleId: string;
  /** As the user gave it, for listings. */
  when: string;
  createdAt: number;
  workspace: string;
  title: string;
  settings: Hash;
  input: Input;
  /** What `settings` and `input` name. */
  records: StoredRecord[];
  secrets?: SealedSecrets;
  version: number;
  /** How many completed runs stay. Without it, all do. */
  keep?: number;
  /** Whether a failed run calls the model. */
  repair?: boolean;
  /** The session of the repair that made this version. */
  repairedBy?: string;
}

export interface StoredJob {
  /** Of its first version, by which Temporal and its sessions know it. */
  hash: Hash;
  /** Tells it from an earlier job with the same id. */
  key: string;
  first: Template;
  current: Template;
  /** Runs that were started by hand, and firings that a repair held back. Temporal counts neither as such. */
  started: number;
  held: number;
  /** The session of its latest repair, and the record of the patch that this has accepted. */
  repairId: string | null;
  patch: Hash | null;
}

/** Format 1 knew no versions. */
const templateOf = (body: string): Template => ({ version: 1, ...JSON.parse(body) });
const holderOf = ({ key }: Pick<StoredJob, "key">): string => `${HOLDER}/${key}`;

function insertTemplate(holder: string, { hash, body }: StoredRecord, step: number): Statement[] {
  const hold = statement("INSERT INTO holds VALUES (?, ?, ?) ON CONFLICT DO NOTHING", holder, searchable(hash), step);
  return [
    { ...hold, records: "holds" },
    statement("INSERT INTO records VALUES (?, NULL, ?) ON CONFLICT DO NOTHING", searchable(hash), content(body)),
  ];
}

export class Jobs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async add(first: Template): Promise<StoredJob> {
    const record = recordOf(first);
    await this.#database.transact(insertTemplate(HOLDER, record, 0));
    return this.#jobOf(record);
  }

  /** Oldest first. */
  async all(): Promise<StoredJob[]> {
    const jobs = await Promise.all((await this.#heldBy(HOLDER)).map((row) => this.#jobOf(row)));
    return jobs.sort((a, b) => a.first.createdAt - b.first.createdAt);
  }

  async get(hash: Hash): Promise<StoredJob | undefined> {
    const sql = "SELECT hash, body FROM records WHERE hash IN (?)";
    const [row] = await this.#database.rows<StoredRecord>(sql, [searchable(hash)]);
    return row && this.#jobOf(row);
  }

  /** Newest first. */
  async versions(job: StoredJob): Promise<Template[]> {
    return [...(await this.#heldBy(holderOf(job))).map(({ body }) => templateOf(body)), job.first];
  }

  /** Adds the version after `job.current`. False if another has been added since, or the job is gone. */
  addVersion(job: StoredJob, changes: Partial<Template>): Promise<boolean> {
    const version = job.current.version + 1;
    const template = { ...job.current, repairedBy: undefined, ...changes, version, createdAt: Date.now() };
    return this.#change(job, [
      required("UPDATE jobs SET version = ? WHERE id = ? AND version = ?", version, job.key, version - 1),
      ...insertTemplate(holderOf(job), recordOf(template), version),
    ]);
  }

  async count(job: StoredJob, counter: "started" | "held"): Promise<void> {
    await this.#change(job, [statement(`UPDATE jobs SET ${counter} = ${counter} + 1 WHERE id = ?`, job.key)]);
  }

  /** Makes a repair's session. False if another repair has begun since `job` was read. */
  beginRepair(job: StoredJob, session: NewSession): Promise<boolean> {
    const sql = "UPDATE jobs SET repair = ?, patch = NULL WHERE id = ? AND COALESCE(repair, '') = ?";
    return this.#change(job, [
      required(sql, session.origin.id, job.key, job.repairId ?? ""),
      ...insertSession(session),
    ]);
  }

  /** Takes the place of any patch that this repair accepted before. False if it is no longer the job's latest repair. */
  acceptPatch(job: StoredJob, repairId: string, patch: StoredRecord): Promise<boolean> {
    return this.#change(job, [
      required("UPDATE jobs SET patch = ? WHERE id = ? AND repair = ?", content(patch.hash), job.key, repairId),
      ...insertRecords(repairId, [patch]),
    ]);
  }

  async remove(job: StoredJob): Promise<void> {
    await this.#database.transact([
      statement("DELETE FROM holds WHERE session = ? AND hash IN (?)", HOLDER, searchable(job.hash)),
      statement("DELETE FROM records WHERE hash IN (?)", searchable(job.hash)),
      statement("DELETE FROM records WHERE hash IN (SELECT hash FROM holds WHERE session = ?)", holderOf(job)),
      statement("DELETE FROM holds WHERE session = ?", holderOf(job)),
      statement("DELETE FROM jobs WHERE id = ?", job.key),
    ]);
  }

  /** A job gets its row at its first change, so one of format 1 needs no migration. */
  #change(job: StoredJob, statements: Statement[]): Promise<boolean> {
    return this.#database.transact([
      required("UPDATE holds SET step = step WHERE session = ? AND hash IN (?)", HOLDER, searchable(job.hash)),
      statement("INSERT INTO jobs VALUES (?, 1, 0, 0, NULL, NULL) ON CONFLICT DO NOTHING", job.key),
      ...statements,
    ]);
  }

  #heldBy(holder: string, limit = 1_000_000): Promise<StoredRecord[]> {
    const sql = `SELECT records.hash, body FROM holds JOIN records ON records.hash = holds.hash
      WHERE session = ? ORDER BY step DESC LIMIT ?`;
    return this.#database.rows(sql, [holder, limit]);
  }

  async #jobOf({ hash, body }: StoredRecord): Promise<StoredJob> {
    const first = templateOf(body);
    const key = `${first.scheduleId}@${first.createdAt}`;
    const [newest] = await this.#heldBy(holderOf({ key }), 1);
    const [row] = await this.#database.rows<{ started: number; held: number; repair: string; patch: Hash }>(
      "SELECT started, held, repair, patch FROM jobs WHERE id = ?",
      [key],
    );
    const { started = 0, held = 0, repair: repairId = null, patch = null } = row ?? {};
    return { hash, key, first, current: newest ? templateOf(newest.body) : first, started, held, repairId, patch };
  }
}
