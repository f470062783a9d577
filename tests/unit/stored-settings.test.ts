import { expect, test } from "@jest/globals";
import { openSession } from "../../activities/engine/control/open.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { newOrigin } from "../../client/sessions/lookup.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { storedSettingsSchema } from "../../core/settings/stored.ts";
import { createHost, NEVER } from "../support/host.ts";

const kept = { max_steps: 7, policy: { deny: ["shell"] }, mcp_servers: { a: { command: "a", enabled: false } } };
const stored = {
  ...kept,
  removed: true,
  policy: { ...kept.policy, removed: [] },
  mcp_servers: { a: { ...kept.mcp_servers.a, removed: 1 } },
};

test("stored settings lose what was removed, at any depth, and gain what was added", () => {
  expect(storedSettingsSchema.parse(stored)).toEqual(settingsSchema.parse(kept));
  expect(settingsSchema.safeParse(stored).success).toBe(false);
});

test("a stored restriction that cannot be read is not dropped", () => {
  expect(storedSettingsSchema.safeParse({ policy: { read_only: "yes" } }).success).toBe(false);
});

test("a session that holds a removed setting goes on", async () => {
  const { services, store, workspace, addScript } = await createHost([]);
  const [origin, record] = [newOrigin(undefined, workspace, "queue"), recordOf(stored)];
  const sessionId = origin.id;
  await store.sessions.create({ origin, checkpoint: firstCheckpoint(record.hash, ""), records: [record] });
  await addScript(sessionId, "return 6 * 7;");
  const { step } = await openSession(services, { sessionId });
  const position = await runScript(services, { sessionId, after: step, finished: [] }, NEVER);
  expect(position.preview).toBe("completed: 42");
});
