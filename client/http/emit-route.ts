import { z } from "zod";
import { eventName } from "../../core/outside-event.ts";
import type { EmitResult } from "../index.ts";
import type { ServerContext } from "./context.ts";
import { jsonValue, requestKey } from "./fields.ts";
import type { Described } from "./replies.ts";

export function addEmitRoute({ api, perdure }: ServerContext): void {
  api.route(
    {
      name: "emit",
      method: "post",
      path: "/sessions/:id/emit",
      summary: "Send an event to a script's wait_for_event. It is kept until the script asks for it",
      access: "owner",
      body: z.strictObject({
        name: eventName,
        value: jsonValue.optional().describe("What the script gets, up to 1 MB. Default: true."),
        key: requestKey.describe("Events with one name and one key count once."),
      }),
      headers: z.object({ "idempotency-key": requestKey.describe("In place of `key`.") }),
      returns: z.object({
        sessionId: z.string(),
        name: z.string(),
        duplicate: z.boolean().describe("Its key had come before."),
      } satisfies Described<EmitResult>),
    },
    ({ sessionId, body: { name, value, key }, headers }) =>
      perdure.emit(sessionId, name, value, { key: key ?? headers["idempotency-key"] }),
  );
}
