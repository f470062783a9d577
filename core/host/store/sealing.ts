// The one place where the store's content is sealed and opened. Tables mark it with `content` and `searchable`.
import { type Keyring, MissingKey } from "../encryption/keyring.ts";
import { type Database, type Driver, type Param, statement, type Value } from "./database.ts";

/** Goes before clear text that would otherwise be taken for sealed, such as a user's name that starts that way. */
const LITERAL = "sealed::";

/** A store that has been used with a key is refused without it, or new sessions would be written in clear. */
export async function withSealing(driver: Driver, keyring: Keyring): Promise<Database> {
  const database = sealing(driver, keyring);
  try {
    const { current, ids } = keyring;
    const used = async (): Promise<string[]> =>
      (await database.rows<{ id: string }>("SELECT id FROM sealing_keys ORDER BY added_at DESC")).map(({ id }) => id);
    const known = await used();
    const [newest] = known;
    if (newest && !known.some((id) => ids.includes(id))) throw new MissingKey(newest, "The store", ids);
    const add = "INSERT INTO sealing_keys VALUES (?, ?) ON CONFLICT DO NOTHING";
    if (current && !known.includes(current.id)) await database.transact([statement(add, current.id, Date.now())]);
    return database;
  } catch (error) {
    await driver.close();
    throw error;
  }
}

function sealing(driver: Driver, keyring: Keyring): Database {
  const { current, keys } = keyring;
  const clear = (text: string): string => (text.startsWith("sealed:") ? LITERAL + text : text);
  const spellings = (text: string): string[] => [...keys.map((key) => key.sealAlike(text)), clear(text)];

  function stored(param: Param): Value {
    if (typeof param === "string") return clear(param);
    if (param === null || typeof param !== "object") return param;
    if (!current) return clear(param.text);
    return param.isSearchable ? current.sealAlike(param.text) : current.sealText(param.text);
  }

  function bind(sql: string, params: Param[]): { sql: string; params: Value[] } {
    if (!current) return { sql, params: params.map(stored) };
    const values: Value[] = [];
    let position = 0;
    const expanded = sql.replace(/\bIN \(\?\)|\?/g, (place): string => {
      const param = params[position++] ?? null;
      const isSearch = place !== "?" && typeof param === "object" && param?.isSearchable;
      const each = isSearch ? spellings(param.text) : [stored(param)];
      values.push(...each);
      return place.replace("?", each.map(() => "?").join(", "));
    });
    return { sql: expanded, params: values };
  }

  function open(row: Record<string, unknown>): void {
    for (const column in row) {
      const cell = row[column];
      if (typeof cell !== "string" || !cell.startsWith("sealed:")) continue;
      row[column] = cell.startsWith(LITERAL) ? cell.slice(LITERAL.length) : keyring.openText(cell, "Part of the store");
    }
  }

  return {
    async rows<Row>(sql: string, params: Param[] = []): Promise<Row[]> {
      const bound = bind(sql, params);
      const rows = await driver.rows<Record<string, unknown>>(bound.sql, bound.params);
      rows.forEach(open);
      return rows as Row[];
    },
    transact: (statements, changed) =>
      driver.transact(
        statements.map((each) => ({ ...each, ...bind(each.sql, each.params) })),
        changed,
      ),
    watch: (sessionId, onChange) => driver.watch(sessionId, onChange),
    reclaim: () => driver.reclaim(),
    close: () => driver.close(),
  };
}
