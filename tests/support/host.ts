import { pino } from "pino";
import { RunningWork } from "../../activities/engine/running-work.ts";
import { IdleScripts } from "../../activities/engine/live/idle-scripts.ts";
import type { Services } from "../../activities/engine/step/services.ts";
import { Toolboxes } from "../../activities/engine/toolbox/toolboxes.ts";
import type { Tool } from "../../activities/engine/tool.ts";
import { createProvider } from "../../activities/providers/index.ts";
import { webhookHooks } from "../../activities/reports/webhook.ts";
import { rewindHooks } from "../../activities/rewind/effects.ts";
import { openStore } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { type SettingsInput, settingsSchema } from "../../core/settings/index.ts";
import { newOrigin } from "../../client/sessions/lookup.ts";
import { createSandbox } from "../../sandbox/index.ts";
import { finalizers, tempFolder } from "./basics.ts";

export const NEVER = new AbortController().signal;

export class Crash extends Error {}

/** A worker's real parts without Temporal, so that a test takes the workflow's place and decides what happens next. */
export async function createHost(tools: Tool[], extraEnv = {}) {
  const env = { PERDURE_HOME: tempFolder(), HOME: tempFolder(), PATH: process.env.PATH, ...extraEnv };
  const workspace = tempFolder();
  const log = pino({ level: "silent" });
  const store = await openStore(env);
  const sandbox = createSandbox();
  finalizers.push(
    () => sandbox.close(),
    () => store.database.close(),
  );
  const sources = [{ offer: () => ({ tools }) }];
  const toolboxes = new Toolboxes({ store, env, log, sources });
  const parts = { store, sandbox, toolboxes, env, log, runningWork: new RunningWork(), idleScripts: new IdleScripts() };
  const hooks = [rewindHooks(env.PERDURE_HOME), webhookHooks(store)];
  const services: Services = { ...parts, hooks, createProvider, committed() {} };
  let inputs = 0;

  return {
    services,
    store,
    workspace,
    /** The same worker, except that it dies at `point`. */
    dyingAt: (point: string): Services => ({
      ...services,
      reached(reached) {
        if (reached === point) throw new Crash();
      },
    }),
    async newSession(settings: SettingsInput = {}) {
      const record = recordOf(settingsSchema.parse(settings));
      const origin = newOrigin(undefined, workspace, "queue");
      await store.sessions.create({ origin, checkpoint: firstCheckpoint(record.hash, "Test"), records: [record] });
      return origin.id;
    },
    async addPrompt(sessionId: string, text: string) {
      const record = recordOf([{ type: "text", text }]);
      await store.inputs.add(sessionId, `${inputs++}`, { kind: "prompt", content: record.hash, yes: true }, [record]);
    },
    async addScript(sessionId: string, source: string) {
      const record = recordOf({ language: "typescript", source, input: null, name: "script" });
      await store.inputs.add(sessionId, `${inputs++}`, { kind: "script", script: record.hash, yes: true }, [record]);
    },
  };
}

/** Lets work end in a `Crash`, and in no other error. */
export async function untilCrash(work: Promise<unknown>) {
  await work.catch((error) => {
    if (!(error instanceof Crash)) throw error;
  });
}
