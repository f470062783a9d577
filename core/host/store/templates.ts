import type { Hash } from "../../json.ts";
import type { Input } from "../../session.ts";
import { content, type Database, searchable, statement } from "./database.ts";
import { recordOf, type StoredRecord } from "./records.ts";

/** No session can have this id. Its holds keep templates from being swept. */
const HOLDER = ".schedules";

/** All that a schedule's sessions start from. This is a stored format. */
export interface Template {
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
}

export class Templates {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async add(template: Template): Promise<Hash> {
    const { hash, body } = recordOf(template);
    await this.#database.transact([
      {
        sql: "INSERT INTO holds VALUES (?, ?, 0) ON CONFLICT DO NOTHING",
        params: [HOLDER, searchable(hash)],
        records: "holds",
      },
      statement("INSERT INTO records VALUES (?, NULL, ?) ON CONFLICT DO NOTHING", searchable(hash), content(body)),
    ]);
    return hash;
  }

  async all(): Promise<(Template & { hash: Hash })[]> {
    const rows = await this.#database.rows<{ hash: Hash; body: string }>(
      "SELECT records.hash, body FROM holds JOIN records ON records.hash = holds.hash WHERE session = ?",
      [HOLDER],
    );
    return rows.map(({ hash, body }) => ({ ...(JSON.parse(body) as Template), hash }));
  }

  async remove(hash: Hash): Promise<void> {
    await this.#database.transact([
      statement("DELETE FROM holds WHERE session = ? AND hash IN (?)", HOLDER, searchable(hash)),
      statement("DELETE FROM records WHERE hash IN (?)", searchable(hash)),
    ]);
  }
}
