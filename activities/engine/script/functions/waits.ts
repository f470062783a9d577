import type { JsonSchema } from "../../../../core/json.ts";
import { type Handler, Wait } from "./handler.ts";

export const sleep: Handler<"sleep"> = ({ ms }) => {
  const since = Date.now();
  const until = Math.min(since + Math.ceil(Math.max(0, ms)), Number.MAX_SAFE_INTEGER);
  return new Wait({ kind: "timer", since, until });
};

export const askUser: Handler<"ask_user"> = ({ question, schema }) =>
  new Wait(
    { kind: "question", since: Date.now() },
    { kind: "question", message: question, schema: schema as JsonSchema | undefined },
  );

export const waitForEvent: Handler<"wait_for_event"> = ({ name, timeout }) => {
  const since = Date.now();
  const expiresAt =
    timeout === undefined ? undefined : Math.min(since + Math.ceil(timeout * 1000), Number.MAX_SAFE_INTEGER);
  return new Wait({ kind: "event", since, name, expiresAt });
};
