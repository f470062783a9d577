import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { rewind } from "../../../activities/rewind/rewind.ts";
import { rewindHooks } from "../../../activities/rewind/effects.ts";
import { beginTurn, stopTurn } from "../../../activities/engine/turn/lifecycle.ts";
import { openSession } from "../../../activities/engine/control/open.ts";
import { Step } from "../../../activities/engine/step/step.ts";
import { connect } from "../../support/client.ts";
import { newOrigin } from "../../../client/sessions/lookup.ts";
import { Repository } from "../../../core/host/history/repository.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { firstCheckpoint } from "../../../core/session.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { tempFolder } from "../../support/basics.ts";

test.each(["turn", "fork"])("rewinding a resumed %s takes back each run, and not what came between", async (id) => {
  const env = { PERDURE_HOME: tempFolder() };
  const workspace = tempFolder();
  await using client = await connect({ env });
  const { store, taskQueue } = client.backend;
  const toolbox: any = { hooks: { notify: async () => {} } };
  const hooks = rewindHooks(env.PERDURE_HOME);
  const services: any = { store, env, hooks: [hooks], toolboxes: { of: async () => toolbox }, committed: () => {} };
  const settings = recordOf(settingsSchema.parse({}));
  const origin = newOrigin("turn", workspace, taskQueue);
  await store.sessions.create({ origin, checkpoint: firstCheckpoint(settings.hash, ""), records: [settings] });
  const take = async (work: (step: Step) => unknown) => {
    const step = new Step(services, (await store.sessions.get("turn"))!);
    await work(step);
    await step.commit();
  };
  const write = (name: string) => writeFileSync(join(workspace, name), name);

  await take((step) => beginTurn(step, "prompt"));
  for (const state of ["failed", "cancelled", "paused", "completed"] as const) {
    await take(async (step) => {
      await hooks.beforeCall!(step, { summary: "POST", effects: ["write", "network"] });
      write(`by the run that ${state}`);
      await stopTurn(step, { state } as any);
    });
    if (state !== "paused") write(`person, after ${state}`);
    await openSession(services, { sessionId: "turn", resume: { id: state } });
  }
  if (id === "fork") {
    await client.fork("turn", { id });
    await client.delete("turn");
    await new Repository(env.PERDURE_HOME, workspace).git(["prune", "--expire=now"]);
  }

  const scope: any = {
    services,
    session: await store.sessions.get(id),
    requestId: "0".repeat(64),
    signal: AbortSignal.any([]),
  };
  expect(await rewind({}, scope)).toMatchObject({ toTurn: 0, kept: ["POST (a remote call in turn 1)"] });
  expect(readdirSync(workspace).sort()).toEqual(["cancelled", "completed", "failed"].map((s) => `person, after ${s}`));
});
