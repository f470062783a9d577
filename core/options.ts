import { z } from "zod";
import { UsageError } from "./errors.ts";
import { oneLine } from "./text.ts";

export const signalOption: z.ZodType = z.custom(
  (value) => typeof Object(value).aborted === "boolean",
  "expected an AbortSignal",
);

export const userName: z.ZodString = z
  .string()
  .min(1)
  .max(255)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "expected no control characters");

/** Gives `options` back if it has only these fields, each of the right type or left out. */
export function checkOptions<Options>(fields: Record<string, z.ZodType>, options: Options): Options {
  const [issue] = z.strictObject(fields).partial().safeParse(options).error?.issues ?? [];
  if (!issue) return options;
  if (issue.code === "unrecognized_keys")
    throw new UsageError(
      `There is no option "${oneLine(issue.keys[0] ?? "")}" here. Choose from: ${Object.keys(fields).join(", ")}.`,
    );
  const what = issue.path.length > 0 ? `the option "${issue.path.join(".")}"` : "the options";
  throw new UsageError(`Correct ${what}: ${issue.message.replace(/^Invalid (input|option): /, "")}.`);
}
