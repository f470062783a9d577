import { z } from "zod";
import type { Json } from "../../core/json.ts";
import { eventName } from "../../core/outside-event.ts";
import type { EmitResult } from "../index.ts";
import type { ServerContext } from "./context.ts";

const eventKey = z.string().min(1).max(255);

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
        value: z.unknown().optional().describe("What the script gets, up to 1 MB. Default: true."),
        key: eventKey.optional().describe("Events with one name and one key count once."),
      }),
      headers: z.object({ "idempotency-key": eventKey.optional().describe("In place of `key`.") }),
      returns: z.object({
        sessionId: z.string(),
        name: z.string(),
        duplicate: z.boolean().describe("Its key had come before."),
      } satisfies Record<keyof EmitResult, z.ZodType>),
    },
    ({ sessionId, body: { name, value, key }, headers }) =>
      perdure.emit(sessionId, name, value as Json | undefined, { key: key ?? headers["idempotency-key"] }),
  );
}
