// The one place where the store's content is sealed and opened. Tables mark it with `content` and `searchable`.
import type { Keyring } from "../encryption/keyring.ts";
import { type Database, type Driver, isContent, type Param, type Value } from "./database.ts";

/** Goes before clear text that would otherwise be taken for sealed, such as a user's name that starts that way. */
const LITERAL = "sealed::";

/** A store that has been written with a key is refused without it, or new sessions would be stored in clear. */
export async function withSealing(driver: Driver, keyring: Keyring): Promise<Database> {
  try {
    const rows = await driver.rows<{ id: string }>("SELECT id FROM sealing_keys ORDER BY added_at DESC");
    const used = rows.map(({ id }) => id);
    const [newest] = used;
    if (newest) keyring.find(used.find((id) => keyring.ids.includes(id)) ?? newest, "The store");
    return sealing(driver, keyring, new Set(used));
  } catch (error) {
    await driver.close();
    throw error;
  }
}

function sealing(driver: Driver, keyring: Keyring, used: Set<string>): Database {
  const { current, keys } = keyring;
  const clear = (text: string): string => (text.startsWith("sealed:") ? LITERAL + text : text);
  const spellings = (text: string): string[] => [...keys.map((key) => key.sealAlike(text)), clear(text)];

  function stored(param: Param): Value {
    if (typeof param === "string") return clear(param);
    if (!isContent(param)) return param;
    if (!current) return clear(param.text);
    return param.isSearchable ? current.sealAlike(param.text) : current.sealText(param.text);
  }

  function bind(sql: string, params: Param[]): { sql: string; params: Value[] } {
    if (!current) return { sql, params: params.map(stored) };
    const values: Value[] = [];
    let position = 0;
    const expanded = sql.replace(/\bIN \(\?\)|\?/g, (place): string => {
      const param = params[position++] ?? null;
      const isSearch = place !== "?" && isContent(param) && param.isSearchable;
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
    async transact(statements, changed): Promise<boolean> {
      const bound = statements.map((each) => ({ ...each, ...bind(each.sql, each.params) }));
      // Noted with the first content that it seals, so that a command which only looks does not lock others out.
      if (!current || used.has(current.id) || !statements.some(({ params }) => params.some(isContent)))
        return driver.transact(bound, changed);
      const note = {
        sql: "INSERT INTO sealing_keys VALUES (?, ?) ON CONFLICT DO NOTHING",
        params: [current.id, Date.now()],
      };
      const isApplied = await driver.transact([note, ...bound], changed);
      if (isApplied) used.add(current.id);
      return isApplied;
    },
    watch: (sessionId, onChange) => driver.watch(sessionId, onChange),
    reclaim: () => driver.reclaim(),
    copyId: () => driver.copyId(),
    close: () => driver.close(),
  };
}
