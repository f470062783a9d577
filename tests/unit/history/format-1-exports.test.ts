import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import { openSession } from "../../../activities/engine/control/open.ts";
import { callModel } from "../../../activities/engine/turn/model.ts";
import { offlinePlanner } from "../../../activities/planner/index.ts";
import { connect } from "../../../client/client.ts";
import { turnsBack } from "../../../core/host/history/turns.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { tempFolder } from "../../support/basics.ts";
import { createHost, NEVER } from "../../support/host.ts";

// The first release wrote these files, from the store in tests/replay/fixtures/format-1.
test.each([
  ["stopped", "after a cancelled turn and a completed one", [3, 2, 1]],
  ["conversation", "in the middle of its first script", [1]],
])("%s, exported in format 1 %s, imports and takes another turn", async (name, _, turns) => {
  const { services, store, workspace, addPrompt } = await createHost([]);
  const saved = readFileSync(join(PACKAGE_ROOT, `tests/unit/history/fixtures/format-1/${name}.jsonl.gz`));
  await using client = await connect({ env: services.env });
  const { sessionId } = await client.import(join(tempFolder({ file: gunzipSync(saved) }), "file"), { workspace });

  await addPrompt(sessionId, "Hello");
  const { step } = await openSession(services, { sessionId });
  const offline = { ...services, createProvider: async () => offlinePlanner };
  const { next } = await callModel(offline, { sessionId, after: step }, 1, NEVER);
  expect(next).toMatchObject({ kind: "stopped", state: "completed" });

  const numbers: number[] = [];
  const { pastTurns } = (await store.sessions.get(sessionId))!.checkpoint;
  for await (const { number } of turnsBack(store.records, pastTurns)) numbers.push(number);
  expect(numbers).toEqual(turns);
});
