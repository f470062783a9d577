// The client's own rules, on a real store with no Temporal.
import { expect, jest, test } from "@jest/globals";
import { connect, type Perdure } from "../support/client.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { noChanges } from "../../core/host/store/sessions.ts";
import { type Checkpoint, firstCheckpoint, type Request } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { tempFolder } from "../support/basics.ts";

async function offlineClient() {
  const perdure = await connect({ env: { PERDURE_HOME: tempFolder() } });
  jest.spyOn(perdure.backend, "signal").mockResolvedValue();
  jest.spyOn(perdure.backend, "temporal").mockRejectedValue(new Error("No Temporal"));
  return perdure;
}

function approval(expiresAt?: number): Request {
  const call = { sessionId: "s", callId: "c", tool: "shell", arguments: {} };
  return { id: "r", kind: "approval", ...call, preview: "ls", rules: ["shell(ls *)"], expiresAt };
}

async function addSession({ backend: { store } }: Perdure, state: Checkpoint["state"], requests: Request[]) {
  const settings = recordOf(settingsSchema.parse({}));
  const origin = { id: "s", workspace: "/w", taskQueue: "q", traceId: "t", createdAt: 1 };
  const checkpoint = { ...firstCheckpoint(settings.hash, ""), state };
  await store.sessions.create({ origin, checkpoint, records: [settings] });
  await store.sessions.commit((await store.sessions.get("s"))!, { ...noChanges(checkpoint), requests });
}

test.each([
  ["running", "nothing", "running"],
  ["running", "an approval", "waiting"],
  ["paused", "an approval", "paused"],
  ["completed", "nothing", "completed"],
  ["completed", "an input", "running"],
] as const)("a session stored as %s, with %s pending, is listed and shown as %s", async (stored, pending, state) => {
  await using perdure = await offlineClient();
  await addSession(perdure, stored, pending === "an approval" ? [approval()] : []);
  if (pending === "an input") await perdure.backend.store.inputs.add("s", "i", { kind: "compact" }, []);
  expect([(await perdure.list())[0]!.state, (await perdure.show("s")).state]).toEqual([state, state]);
});

test("an approval that expired unnoticed cannot be granted, and does not keep --yes from attaching", async () => {
  await using perdure = await offlineClient();
  await addSession(perdure, "running", [approval(1)]);
  await expect(perdure.approve("s", { always: true })).rejects.toThrow("That request has expired");
  expect((await perdure.backend.store.sessions.get("s"))!.rules).toEqual([]);
  expect((await perdure.attach("s", { yes: true })).sessionId).toBe("s");
  expect(await perdure.backend.store.requests.answered("s")).toEqual([]);
});

test("a folder that was refused trust is not asked about again when the model's key is missing", async () => {
  await using perdure = await offlineClient();
  const workspace = tempFolder({ ".perdure/config.json": '{ "policy": { "allow": ["shell"] } }' });
  const confirmTrust = jest.fn(async () => false);
  const listing = perdure.tools({ workspace, confirmTrust, settings: { provider: "anthropic" } });
  await expect(listing).rejects.toThrow("No Temporal");
  expect(confirmTrust).toHaveBeenCalledTimes(1);
});
