import type { JsonSchema } from "../../json.ts";
import { content, type Database, statement } from "./database.ts";

/** The shapes that results of tools with no output schema were seen to have. */
export class Shapes {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async all(): Promise<Map<string, JsonSchema>> {
    const rows = await this.#database.rows<{ tool: string; body: string }>("SELECT tool, body FROM shapes");
    return new Map(rows.map((row) => [row.tool, JSON.parse(row.body) as JsonSchema]));
  }

  async set(tool: string, shape: JsonSchema): Promise<void> {
    const sql = "INSERT INTO shapes VALUES (?, ?) ON CONFLICT (tool) DO UPDATE SET body = excluded.body";
    await this.#database.transact([statement(sql, tool, content(JSON.stringify(shape)))]);
  }
}
