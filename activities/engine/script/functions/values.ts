import type { Json } from "../../../../core/json.ts";
import { setValue, storedKeys, storedValues } from "../../step/stored-values.ts";
import { ToolError } from "../../tool.ts";
import type { Handler, Reader } from "./handler.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_KEYS = 10_000;

export const store: Handler<"store"> = async ({ key, format, data }, { step }) => {
  const values = await storedValues(step);
  const bytes = Buffer.byteLength(data);
  let total = bytes;
  for (const [other, entry] of values) if (other !== key) total += entry.bytes;
  if (total > MAX_BYTES || (values.size >= MAX_KEYS && !values.has(key))) {
    throw new ToolError(
      `a session stores up to 64 MB under ${MAX_KEYS} keys. Write large data to a file, or store null over a value that you no longer need.`,
    );
  }
  await setValue(step, key, { hash: step.putForScript({ format, data }), bytes });
  return null;
};

export const load: Reader<"load"> = async ({ key }, { step }) => {
  const entry = (await storedValues(step)).get(key);
  return entry ? step.get<Json>(entry.hash) : null;
};

export const stored: Reader<"stored"> = (_, { step }) => storedKeys(step);
