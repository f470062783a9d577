// The project's own small parsers that no other property test reaches.
import { expect, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { split } from "../../../activities/tools/sql/tokens.ts";
import { findMentions } from "../../../client/media/mentions.ts";
import { decodeUserText } from "../../../core/host/files/encoding.ts";
import { matchesWildcard } from "../../../core/text.ts";
import { tempFolder } from "../../support/basics.ts";

const runs = { seed: 1, numRuns: 300 };
const madeOf = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((chosen) => chosen.join(""));

test("SQL is split only at the semicolons that SQLite takes for ends", () => {
  const database = new Sqlite(":memory:");
  const noise = madeOf(";", "'", '"', "`", "[", "--", "/*", " ", "a", "END", "BEGIN");
  const statement = fc.tuple(noise, noise, noise).map(([text, name, comment]) => {
    return `SELECT '${text.replaceAll("'", "''")}' /* ${comment.replaceAll("*", "")} */ AS "${name.replaceAll('"', '""')}" -- ${comment}\n`;
  });
  const property = fc.property(fc.array(statement, { minLength: 1, maxLength: 5 }), (statements) => {
    for (const each of statements) database.prepare(each);
    expect(split(statements.join(";"))).toHaveLength(statements.length);
  });
  fc.assert(property, runs);
});

test("a prompt's mentions name only files that exist, whatever surrounds them", () => {
  const folder = tempFolder({ "a.md": "", "b c.md": "" });
  const property = fc.property(
    madeOf("@", "a.md", "b c.md", '"', "'", " ", "\\", "/", ".", "(", "\n", "\0", "x".repeat(300)),
    (prompt) => {
      for (const { path } of findMentions(prompt, folder).files)
        expect([`${folder}/a.md`, `${folder}/b c.md`]).toContain(path);
    },
  );
  fc.assert(property, runs);
});

test("a wildcard matches what the regular expression would", () => {
  const property = fc.property(madeOf("a", "b", "*"), madeOf("a", "b"), (pattern, text) => {
    expect(matchesWildcard(pattern, text)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(text));
  });
  fc.assert(property, runs);
});

test("a script reads the same however it was saved", () => {
  const property = fc.property(fc.array(fc.string({ unit: "grapheme" }), { maxLength: 5 }), (lines) => {
    const clean = `// ${lines.join("\n").replace(/[\r\0]/g, "")}`;
    const windows = `\ufeff${clean.replaceAll("\n", "\r\n")}`;
    const saved = [
      Buffer.from(clean),
      Buffer.from(windows),
      Buffer.from(windows, "utf16le"),
      Buffer.from(windows, "utf16le").swap16(),
    ];
    expect(saved.map(decodeUserText)).toEqual(saved.map(() => clean));
  });
  fc.assert(property, runs);
});
