// The fields that the requests of several routes share.
import { z } from "zod";
import type { Json } from "../../core/json.ts";
import { language } from "../../core/settings/scripts.ts";
import type { Turn, TurnResult } from "../index.ts";

/** A body has been parsed as JSON already, so any value of it is that. */
export const jsonValue = z.unknown() as z.ZodType<Json>;

export const pageSize: z.ZodType<number> = z.coerce.number().int().min(1).max(10_000);

export const decidedBy = z
  .string()
  .min(1)
  .max(200)
  .optional()
  .describe("For the operator: the name to record. A user's is their own.");

export const scriptFields = {
  script: z.string().min(1).describe("The source."),
  language: language.optional(),
  input: jsonValue.optional().describe("What the script reads as `input`."),
};

export const requestKey = z.string().min(1).max(255).optional();

export const keyHeader = z.object({ "idempotency-key": requestKey.describe("Makes a repeated request one turn.") });

export const detach = z.boolean().optional().describe("Answers as soon as the turn is stored.");

/** The turn once it stops or the client leaves, or with `detach` as it stands now. */
export function resultFor(turn: Turn, body: { detach?: boolean }, left: AbortSignal): Promise<TurnResult> {
  return turn.result({ signal: body.detach ? AbortSignal.abort() : left });
}
