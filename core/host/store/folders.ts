import { type Database, statement } from "./database.ts";

/** Folders on which processes with different homes have to agree. */
export class Folders {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The first proposal for a name stands, and is what all get back. With `lost`, it takes the place of that path. */
  async propose(name: string, path: string, lost = ""): Promise<string> {
    await this.#database.transact([
      statement("INSERT INTO folders VALUES (?, ?) ON CONFLICT DO NOTHING", name, path),
      statement("UPDATE folders SET path = ? WHERE name = ? AND path = ?", path, name, lost),
    ]);
    const [row] = await this.#database.rows<{ path: string }>("SELECT path FROM folders WHERE name = ?", [name]);
    return row?.path ?? path;
  }
}
