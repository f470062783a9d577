// The rules that people add by answering "always". A project's are kept here too, out of reach of the workspace's tools.
import { type Database, required, type Statement, statement } from "./database.ts";

/** A session's rules are its subagents' too. A project's hold for every session in its workspace. */
export type PermissionOwner = { rootId: string } | { workspace: string };

export class Permissions {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async of(owner: PermissionOwner): Promise<string[]> {
    const [row] = await ("rootId" in owner
      ? this.#database.rows<{ rules: string }>("SELECT rules FROM sessions WHERE id = ?", [owner.rootId])
      : this.#database.rows<{ rules: string }>("SELECT rules FROM projects WHERE workspace = ?", [owner.workspace]));
    return JSON.parse(row?.rules ?? "[]") as string[];
  }

  add(owner: PermissionOwner, rules: readonly string[]): Promise<void> {
    return this.#change(owner, (known) => [...new Set([...known, ...rules])]);
  }

  remove(owner: PermissionOwner, rule: string): Promise<void> {
    return this.#change(owner, (known) => known.filter((each) => each !== rule));
  }

  /** Tries again if someone else changed the list in between. */
  async #change(owner: PermissionOwner, change: (known: string[]) => string[]): Promise<void> {
    for (;;) {
      const known = await this.of(owner);
      const [before, after] = [known, change(known)].map((rules) => JSON.stringify(rules)) as [string, string];
      if (before === after || (await this.#database.transact(replacing(owner, before, after)))) return;
      if (
        "rootId" in owner &&
        (await this.#database.rows("SELECT 1 FROM sessions WHERE id = ?", [owner.rootId])).length === 0
      )
        return;
    }
  }
}

function replacing(owner: PermissionOwner, before: string, after: string): Statement[] {
  return "rootId" in owner
    ? [
        required("UPDATE sessions SET step = step WHERE id = ? AND rules = ?", owner.rootId, before),
        statement("UPDATE sessions SET rules = ? WHERE root = ?", after, owner.rootId),
      ]
    : [
        statement("INSERT INTO projects VALUES (?, '[]') ON CONFLICT DO NOTHING", owner.workspace),
        required("UPDATE projects SET rules = ? WHERE workspace = ? AND rules = ?", after, owner.workspace, before),
      ];
}
