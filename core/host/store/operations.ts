import type { Json } from "../../json.ts";
import type { KeyUse } from "../../protocol.ts";
import { content, type Database, type Param, required, searchable, type Statement, statement } from "./database.ts";

/** A business key that a call has acted under, or may have. It outlives its session. */
export interface Operation extends KeyUse {
  /** The last call that claimed it. */
  holder: string;
  /** That call has no outcome yet. */
  isRunning: boolean;
  /** Without it, and with no call running, nobody knows whether it took effect. */
  done?: { value: Json };
}

interface Row {
  id: string;
  holder: string;
  result: string | null;
  body: string;
  running: number;
}

// These commit with a change to the holder's row in `calls`, so the two never disagree.

export function claimOperation(holder: string, { id, ...first }: KeyUse): Statement {
  const sql =
    "INSERT INTO operations SELECT ?, ?, NULL, ? WHERE NOT EXISTS (SELECT 1 FROM operations WHERE id IN (?)) ON CONFLICT DO NOTHING";
  return required(sql, searchable(id), holder, content(JSON.stringify(first)), searchable(id));
}

export function takeOverOperation({ holder }: Operation, successor: string): Statement {
  return required("UPDATE operations SET holder = ? WHERE holder = ? AND result IS NULL", successor, holder);
}

export function completeOperation(holder: string, value: Json): Statement {
  return statement(
    "UPDATE operations SET result = ? WHERE holder = ? AND result IS NULL",
    content(JSON.stringify(value)),
    holder,
  );
}

/** Frees the key, once it is certain that nothing took effect. */
export function dropOperation(holder: string): Statement {
  return statement("DELETE FROM operations WHERE holder = ? AND result IS NULL", holder);
}

export class Operations {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  get(id: string): Promise<Operation | undefined> {
    return this.#select("id", searchable(id));
  }

  heldBy(callId: string): Promise<Operation | undefined> {
    return this.#select("holder", callId);
  }

  /** One query, so that a holder which finishes meanwhile cannot pass for one that was cut off. */
  async #select(column: "id" | "holder", value: Param): Promise<Operation | undefined> {
    const [row] = await this.#database.rows<Row>(
      `SELECT *, (SELECT COUNT(*) FROM calls WHERE calls.id = operations.holder AND outcome IS NULL) AS running
       FROM operations WHERE ${column} IN (?)`,
      [value],
    );
    if (!row) return undefined;
    const { id, holder, result, body, running } = row;
    const done = result === null ? undefined : { value: JSON.parse(result) as Json };
    return { ...(JSON.parse(body) as KeyUse), id, holder, isRunning: running > 0, done };
  }
}
