import { type Database, required, statement } from "./database.ts";

/** Where the local files are that a session and its subagents have used. */
export interface Disk {
  /** The content of a file in the session's folder, in the home that has them. Format 1 did not record it. */
  mark?: string;
  hostname?: string;
  /** Set if it used the workspace. It tells that folder from another of the same path. Empty if that is not known. */
  workspace?: string;
  /** It used more than the workspace: its database, commands, or other paths. */
  home?: true;
}

/** A session has a row from its first use of local files. One of format 1 starts with an empty row. */
export class Disks {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(rootId: string): Promise<Disk | undefined> {
    const [row] = await this.#database.rows<{ body: string }>("SELECT body FROM disks WHERE session = ?", [rootId]);
    return row && (JSON.parse(row.body) as Disk);
  }

  /** False if another worker has changed it since `before` was read, or the session is gone. */
  replace(rootId: string, before: Disk | undefined, after: Disk | undefined): Promise<boolean> {
    const insert = "INSERT INTO disks SELECT id, ? FROM sessions WHERE id = ? ON CONFLICT DO NOTHING";
    return this.#database.transact([
      statement("UPDATE sessions SET step = step WHERE id = ?", rootId),
      ...(before ? [required("DELETE FROM disks WHERE session = ? AND body = ?", rootId, JSON.stringify(before))] : []),
      ...(after ? [required(insert, JSON.stringify(after), rootId)] : []),
    ]);
  }
}
