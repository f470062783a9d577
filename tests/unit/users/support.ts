import { callTool } from "../../../activities/engine/calls/call-tool.ts";
import { openSession } from "../../../activities/engine/control/open.ts";
import { runScript } from "../../../activities/engine/script/run-script.ts";
import type { Services } from "../../../activities/engine/step/services.ts";
import type { ToolSource } from "../../../activities/engine/tool.ts";
import { Toolboxes } from "../../../activities/engine/toolbox/toolboxes.ts";
import { finalizers, tempFolder } from "../../support/basics.ts";
import { connect } from "../../support/client.ts";
import { createHost, NEVER } from "../../support/host.ts";

/** Real clients and workers on one store, with the test in Temporal's place. */
export async function createSite(sources: ToolSource[], shared = {}) {
  const { services, store } = await createHost([], shared);
  const { env: home } = services;
  const workerWith = (env: object): Services => {
    const parts = { ...services, env: { ...home, ...env } };
    return { ...parts, toolboxes: new Toolboxes({ ...parts, sources }) };
  };
  const worker = workerWith({ TOKEN: "the-service-account" });
  return {
    store,
    home: home.PERDURE_HOME!,
    worker,
    workerWith,
    /** A worker that has its own home, and so not the client's files. */
    otherWorker: (env = {}) => workerWith({ PERDURE_HOME: tempFolder(), TOKEN: "the-service-account", ...env }),
    async client(env = {}) {
      const client = await connect({ env: { ...home, ...env } });
      finalizers.unshift(() => client.close());
      Object.assign(client.backend, { async ready() {}, async signal() {} });
      return client;
    },
    /** Goes on until the turn ends or waits, with the workers taking turns. */
    async drive(sessionId: string, ...workers: Services[]) {
      let count = 0;
      const next = () => workers[count++ % workers.length] ?? worker;
      let position = await openSession(next(), { sessionId });
      while (position.next.kind === "script" && (position.next.ready || position.next.calls.length > 0)) {
        const finished = position.next.calls.map(({ id }) => id);
        for (const id of finished) await callTool(next(), id, NEVER);
        position = await runScript(worker, { sessionId, after: position.step, finished }, NEVER);
      }
    },
  };
}
