import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { openSession } from "../../activities/engine/control/open.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { type createHost, NEVER } from "./host.ts";

/** Runs a script of one call until that call is released, so that a test can make each attempt at it. */
export async function releaseCall(host: Awaited<ReturnType<typeof createHost>>, source: string) {
  const sessionId = await host.newSession({ snapshots: false });
  await host.addScript(sessionId, `await ${source};`);
  const { step } = await openSession(host.services, { sessionId });
  const { next } = await runScript(host.services, { sessionId, after: step, finished: [] }, NEVER);
  const [{ id }] = (next as any).calls;
  return {
    entry: () => host.store.calls.get(id),
    attempt: (signal = NEVER) => callTool(host.services, id, signal),
    outcome: async (): Promise<any> => (await host.store.calls.get(id))?.finished?.outcome,
  };
}
