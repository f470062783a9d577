import type { SealedSecrets } from "../../session.ts";
import { content, type Database, type Param, statement } from "./database.ts";
import { interruptSessions } from "./interruptions.ts";

export function secretsParam(secrets: SealedSecrets | undefined): Param {
  return secrets ? content(JSON.stringify(secrets)) : null;
}

/** They are kept with the session that a person started, and its subagents use those. */
export class Secrets {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async of(rootId: string): Promise<SealedSecrets | undefined> {
    const sql = "SELECT secrets FROM sessions WHERE id = ?";
    const [row] = await this.#database.rows<{ secrets: string | null }>(sql, [rootId]);
    return row?.secrets ? (JSON.parse(row.secrets) as SealedSecrets) : undefined;
  }

  /** Workers see the new version, and stop using what they have opened. */
  async replace(rootId: string, secrets: SealedSecrets | undefined): Promise<void> {
    await this.#database.transact([
      statement("UPDATE sessions SET secrets = ? WHERE id = ?", secretsParam(secrets), rootId),
      statement("UPDATE sessions SET secrets_version = secrets_version + 1 WHERE root = ?", rootId),
      interruptSessions("root", rootId),
    ]);
  }
}
