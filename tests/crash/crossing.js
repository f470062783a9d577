// Two workers can have the same model step in hand, and one can record its reply while the other's request is on its
// way. No clock tells that from a repeat, so each request says how far the log went when its attempt began.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import { RunningWork } from "../../dist/activities/engine/running-work.js";
import { openStore } from "../../dist/core/host/store/index.js";
import { around } from "./trap.js";

const HEADER = "x-last-event";

/** In a worker. It reads the store by itself, so as not to depend on the checks that are under test. */
export async function stampModelRequests(env) {
  const { sessions } = await openStore(env);
  const lastEvent = new AsyncLocalStorage();
  around(RunningWork.prototype, "runOrJoin", (runOrJoin, args) => {
    const [key, work] = args;
    const [kind, sessionId] = key.split(" ");
    if (kind === "model")
      args[1] = async (signal) => lastEvent.run((await sessions.get(sessionId)).lastEvent, work, signal);
    return runOrJoin();
  });
  subscribe("undici:request:create", ({ request }) => request.addHeader(HEADER, String(lastEvent.getStore())));
}

/** Whether `reply` entered the log after the attempt behind the request began. Never, for a request without a stamp. */
export const hasCrossed = (headers, reply) => reply.seq > Number(headers[HEADER]);
