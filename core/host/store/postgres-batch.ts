// Sends many statements to PostgreSQL in one trip. The driver's own pipeline would run the rest after one had failed,
// and outside a transaction if that one was the BEGIN. Here the server skips them.
import type pg from "pg";
import type { Value } from "./database.ts";

export interface NamedQuery {
  name: string;
  text: string;
  values: Value[];
  required?: boolean;
}

/**
 * The system takes this much in one write. So a client that freezes leaves the server between two batches, where it
 * ends an idle transaction, and not waiting for the rest of one.
 */
const BATCH_CHARACTERS = 32 * 1024;
const CHARACTERS_AROUND_A_QUERY = 100;

/** Apart from the driver's record, so the names must differ from those that it is given. */
const prepared = new WeakMap<pg.Connection, Set<string>>();

/** The driver calls these methods with the server's messages. */
class Batch implements pg.Submittable {
  readonly queries: NamedQuery[];
  readonly #end: (error: Error | undefined, hasAllRequired: boolean) => void;
  #answered = 0;
  #hasAllRequired = true;

  constructor(queries: NamedQuery[], end: (error: Error | undefined, hasAllRequired: boolean) => void) {
    this.queries = queries;
    this.#end = end;
  }

  submit(connection: pg.Connection): void {
    const names = prepared.get(connection) ?? new Set();
    prepared.set(connection, names);
    connection.stream.cork();
    for (const query of this.queries) {
      const name = `batch ${query.name}`;
      if (!names.has(name)) connection.parse({ name, text: query.text, types: [] }, true);
      names.add(name);
      const values = query.values.map((value) => (value === null ? null : String(value)));
      connection.bind({ statement: name, values }, true);
      connection.execute(null, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleDataRow(): void {}

  handleCommandComplete({ text }: { text: string }): void {
    if (this.queries[this.#answered++]?.required && text.endsWith(" 0")) this.#hasAllRequired = false;
  }

  handleError(error: Error): void {
    this.#end(error, this.#hasAllRequired);
  }

  handleReadyForQuery(): void {
    this.#end(undefined, this.#hasAllRequired);
  }
}

/** A statement failed only because a required one before it had changed nothing. */
export class Overtaken extends Error {}

function* batchesOf(queries: NamedQuery[]): Generator<NamedQuery[]> {
  let batch: NamedQuery[] = [];
  let characters = 0;
  for (const query of queries) {
    const size = query.values.reduce<number>((sum, value) => sum + String(value).length, CHARACTERS_AROUND_A_QUERY);
    if (batch.length > 0 && characters + size > BATCH_CHARACTERS) {
      yield batch;
      [batch, characters] = [[], 0];
    }
    batch.push(query);
    characters += size;
  }
  yield batch;
}

/** False if a required one changed nothing. After an error the connection must be closed, since what it has prepared is unknown. */
export async function sendAll(client: pg.ClientBase, queries: NamedQuery[]): Promise<boolean> {
  for (const batch of batchesOf(queries)) {
    const isWhole = await new Promise<boolean>((resolve, reject): void => {
      const end = (error: Error | undefined, hasAllRequired: boolean): void =>
        error ? reject(hasAllRequired ? error : new Overtaken()) : resolve(hasAllRequired);
      client.query(new Batch(batch, end));
    });
    if (!isWhole) return false;
  }
  return true;
}
