import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import { execFileSync } from "node:child_process";
import { says } from "../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { STORE_VERSION } from "../../core/host/store/migrations.ts";
import { homeTaskQueue } from "../../core/host/temporal.ts";
import { tempFolder } from "../support/basics.ts";
import { linesOf, useOwnStack } from "../support/harness.ts";

const FIXTURES = join(PACKAGE_ROOT, "tests/replay/fixtures");
const formats = readdirSync(FIXTURES);

test("every format of the store has its fixtures", () => {
  expect(formats).toHaveLength(STORE_VERSION);
});

describe.each(formats)("%s", (format) => {
  const stack = useOwnStack();
  const workspaces: Record<string, string> = {};

  // The saved store, moved to this home's queue and to fresh workspaces. Its workflows are gone, as after retention.
  const file = join(stack.home, "store.db");
  writeFileSync(file, gunzipSync(readFileSync(join(FIXTURES, format, "store.db.gz"))));
  const store = new Sqlite(file);
  store.pragma("journal_mode = WAL");
  for (const id of store.prepare("SELECT id FROM sessions").pluck().all() as string[]) {
    workspaces[id] = tempFolder();
    const move =
      "UPDATE sessions SET workspace = :to, origin = json_set(origin, '$.workspace', :to, '$.taskQueue', :queue) WHERE id = :id";
    store.prepare(move).run({ id, to: workspaces[id], queue: homeTaskQueue(stack.env) });
  }
  // A copied store would have its sessions held, and waiting for the files of the home that recorded them.
  if (format !== "format-1") store.exec("UPDATE epochs SET copy = NULL; DELETE FROM disks");
  store.close();

  test("its histories replay on today's workflows, and one that was tampered with does not", () => {
    const output = execFileSync(
      process.execPath,
      [join(PACKAGE_ROOT, "tests/replay/replay.js"), join(FIXTURES, format)],
      { encoding: "utf8" },
    );
    const { tampered, ...errors } = JSON.parse(output);
    const histories = readdirSync(join(FIXTURES, format)).filter((name) => name.includes(".history."));
    expect(Object.values(errors)).toEqual(histories.map(() => null));
    expect(tampered).toMatch(/Nondeterminism/i);
  });

  test.each(["typescript", "python"])(
    "a %s script that was parked on an approval goes on, repeating nothing",
    async (id) => {
      const [approved] = await stack.client.approve(id);
      // From format 2 on, a request is bound to the file that it showed, which lay in the workspace before the move.
      if (format !== "format-1") {
        const { pending } = await (await stack.client.attach(id)).result();
        expect(pending).toMatchObject([{ id: expect.not.stringMatching(`^${approved.id}$`), tool: "write_file" }]);
        await stack.client.approve(id);
      }
      expect(await (await stack.client.attach(id)).result()).toMatchObject({ state: "completed", value: true });
      expect(readdirSync(workspaces[id])).toEqual(["ledger"]);
      expect(linesOf(join(workspaces[id], "ledger"))).toEqual(["after"]);
    },
  );

  test("conversations go on, with their stored values and signatures", async () => {
    const { model, client } = await stack.model(({ lastResult, text }) => says(lastResult ?? text));
    await client.resume("conversation");
    await client.answer("conversation", "Ada");
    expect((await (await client.attach("conversation")).result()).text).toBe('["Ada","Helped"]');
    expect((await (await client.send("stopped", "Recall")).result()).text).toMatch(
      /Sleep[^]*cancelled[^]*Help[^]*Recall/,
    );
    expect(model.requests.map((request) => request.refused)).toEqual([undefined, undefined]);
  });
});
