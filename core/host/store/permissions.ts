// The rules that people add by answering "always". A project's are kept here too, out of reach of the workspace's tools.
import { content, type Database, required, type Statement, statement } from "./database.ts";
import { interruptSessions } from "./interruptions.ts";

/** A session's rules are its subagents' too. A project's hold for every session in its workspace. */
export type PermissionOwner = { rootId: string } | { workspace: string };

/** With a character before it, sealed text is read as it is stored, so that the database can compare it. */
const VERSION = "'=' || rules";

interface Row {
  rules: string;
  version: string;
}

export class Permissions {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async of(owner: PermissionOwner): Promise<string[]> {
    return JSON.parse((await this.#read(owner))?.rules ?? "[]") as string[];
  }

  add(owner: PermissionOwner, rules: readonly string[]): Promise<void> {
    return this.#change(owner, (known) => [...new Set([...known, ...rules])]);
  }

  remove(owner: PermissionOwner, rule: string): Promise<void> {
    const stop =
      "rootId" in owner ? interruptSessions("root", owner.rootId) : interruptSessions("workspace", owner.workspace);
    return this.#change(owner, (known) => known.filter((each) => each !== rule), stop);
  }

  async #read(owner: PermissionOwner): Promise<Row | undefined> {
    const select = `SELECT rules, ${VERSION} AS version FROM`;
    const [row] = await ("rootId" in owner
      ? this.#database.rows<Row>(`${select} sessions WHERE id = ?`, [owner.rootId])
      : this.#database.rows<Row>(`${select} projects WHERE workspace = ?`, [owner.workspace]));
    return row;
  }

  /** Tries again if someone else changed the list in between. */
  async #change(owner: PermissionOwner, change: (known: string[]) => string[], ...also: Statement[]): Promise<void> {
    for (;;) {
      const row = await this.#read(owner);
      if (!row && "rootId" in owner) return;
      const { rules, version } = row ?? { rules: "[]", version: "=[]" };
      const after = JSON.stringify(change(JSON.parse(rules) as string[]));
      if (after === rules || (await this.#database.transact([...replacing(owner, version, after), ...also]))) return;
    }
  }
}

function replacing(owner: PermissionOwner, version: string, after: string): Statement[] {
  const rules = content(after);
  return "rootId" in owner
    ? [
        required(`UPDATE sessions SET step = step WHERE id = ? AND ${VERSION} = ?`, owner.rootId, version),
        statement("UPDATE sessions SET rules = ? WHERE root = ?", rules, owner.rootId),
      ]
    : [
        statement("INSERT INTO projects VALUES (?, '[]') ON CONFLICT DO NOTHING", owner.workspace),
        required(
          `UPDATE projects SET rules = ? WHERE workspace = ? AND ${VERSION} = ?`,
          rules,
          owner.workspace,
          version,
        ),
      ];
}
