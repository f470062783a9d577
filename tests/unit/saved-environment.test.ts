import { readdirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { releaseEnvironment } from "../../core/host/environment/release.ts";
import { readEnvironment, writeEnvironment } from "../../core/host/environment/saved.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { noChanges } from "../../core/host/store/sessions.ts";
import { cleanEnvironments } from "../../worker/environments.ts";
import { until } from "../support/basics.ts";
import { createHost } from "../support/host.ts";

const host = await createHost([]);
const { store, services } = host;
const home = services.env.PERDURE_HOME!;
const ENV = { PATH: "/bin", ANTHROPIC_API_KEY: "the-key", PERDURE_SECRET_DB: "moved" };

/** A session whose one input has brought it to `state`. */
async function sessionIn(state: string, { turn = {}, env = ENV as any, settings = {} } = {}) {
  const id = await host.newSession(settings);
  const path = writeEnvironment(home, id, env, "first");
  await store.inputs.add(id, "first", { kind: "resume" }, []);
  const session = (await store.sessions.get(id))!;
  const { checkpoint } = session;
  const next: any = { ...checkpoint, state, inbox: 1, turn: { ...checkpoint.turn, kind: "prompt", ...turn } };
  await store.sessions.commit(session, noChanges(next));
  return { id, path };
}

function holdsKey(id: string) {
  const folder = sessionFolder(home, id);
  return readdirSync(folder).some((name) => readFileSync(join(folder, name), "utf8").includes("the-key"));
}

test.each([
  ["completed", {}, false, false],
  ["failed", { kind: "script" }, false, false],
  ["running", {}, true, true],
  ["paused", {}, true, true],
  ["cancelled", {}, true, false],
  ["completed", { hooked: true }, true, false],
])("a %s turn with %j keeps its key: %s; past its workflow's end: %s", async (state, turn, kept, keptPastEnd) => {
  const { id, path } = await sessionIn(state, { turn });
  expect(statSync(path).mode & 0o777).toBe(0o600);
  await releaseEnvironment(store, home, id);
  expect(holdsKey(id)).toBe(kept);
  await releaseEnvironment(store, home, id, true);
  expect(holdsKey(id)).toBe(keptPastEnd);
});

test("between turns a session keeps what its reports need, and the next turn gets the moved secrets", async () => {
  const reports = { OTEL_SERVICE_NAME: "o", PERDURE_SECRET_HOOK: "Bearer ${TOKEN}", TOKEN: "t", URL: "u" };
  const settings = { webhook: { url: "${URL}", headers: { authorization: "${PERDURE_SECRET_HOOK}" } } };
  const { id } = await sessionIn("completed", { env: { ...ENV, ...reports }, settings });
  await releaseEnvironment(store, home, id);
  expect(readEnvironment(home, id)).toEqual({ PATH: "/bin", PERDURE_SECRET_DB: "moved", ...reports });
  writeEnvironment(home, id, { NEW: "n" }, "second");
  expect(Object.keys(readEnvironment(home, id)!).sort()).toEqual(["NEW", "PERDURE_SECRET_DB", "PERDURE_SECRET_HOOK"]);
});

test("a file whose input is not stored yet is spared, until it is too old for that", async () => {
  const { id } = await sessionIn("completed");
  const path = writeEnvironment(home, id, { ANTHROPIC_API_KEY: "the-key-2" }, "second");
  await releaseEnvironment(store, home, id);
  expect(readEnvironment(home, id)).toEqual({ ANTHROPIC_API_KEY: "the-key-2", PERDURE_SECRET_DB: "moved" });
  utimesSync(path, 0, 0);
  await releaseEnvironment(store, home, id);
  expect(holdsKey(id)).toBe(false);
});

test("a worker that starts removes the keys in an ended session's environment.json", async () => {
  const id = await host.newSession();
  expect(writeEnvironment(home, id, ENV)).toMatch(/\/environment\.json$/);
  const cleaner = cleanEnvironments(store, home, services.log);
  await until(() => readEnvironment(home, id)!.ANTHROPIC_API_KEY === undefined);
  await cleaner.close();
  expect(holdsKey(id)).toBe(false);
  expect(readEnvironment(home, id)).toEqual({ PATH: "/bin", PERDURE_SECRET_DB: "moved" });
});
