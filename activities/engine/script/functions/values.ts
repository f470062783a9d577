import { z } from "zod";
import type { Hash, Json } from "../../../../core/json.ts";
import { ToolError } from "../../tool.ts";
import type { Step } from "../../turn/step.ts";
import { type ScriptFunction, scriptFunction } from "./script-function.ts";

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_KEYS = 10_000;

type Index = Map<string, { hash: Hash; bytes: number }>;

/** Each step reads the index once, and writes it at most once. */
const indexes = new WeakMap<Step, Index>();

const changed = new WeakSet<Index>();

export function saveValues(step: Step): void {
  const index = indexes.get(step);
  if (index && changed.delete(index)) step.checkpoint.values = step.put([...index]);
}

async function indexOf(step: Step): Promise<Index> {
  const { values } = step.checkpoint;
  const index =
    indexes.get(step) ?? new Map(values ? await step.get<[string, { hash: Hash; bytes: number }][]>(values) : []);
  indexes.set(step, index);
  return index;
}

export async function storedKeys(step: Step): Promise<string[]> {
  return [...(await indexOf(step)).keys()];
}

const key = z.string().min(1).max(200);

export const valueFunctions: ScriptFunction[] = [
  scriptFunction({
    name: "store",
    intrinsic: true,
    description: "Keep a value for later scripts.",
    input: z.object({ key, format: z.string(), data: z.string() }),
    summarize: (args) => args.key,
    async perform({ key: name, format, data }, { step }): Promise<null> {
      const index = await indexOf(step);
      const bytes = Buffer.byteLength(data);
      let total = bytes;
      for (const [other, entry] of index) if (other !== name) total += entry.bytes;
      if (total > MAX_BYTES || (index.size >= MAX_KEYS && !index.has(name))) {
        throw new ToolError(
          `a session stores up to 64 MB under ${MAX_KEYS} keys. Write large data to a file, or store null over a value that you no longer need.`,
        );
      }
      index.set(name, { hash: step.put({ format, data }), bytes });
      changed.add(index);
      return null;
    },
  }),
  scriptFunction({
    name: "load",
    intrinsic: true,
    description: "Read a stored value.",
    input: z.object({ key }),
    summarize: (args) => args.key,
    async perform(args, { step }): Promise<Json> {
      const entry = (await indexOf(step)).get(args.key);
      return entry ? step.get<Json>(entry.hash) : null;
    },
  }),
  scriptFunction({
    name: "stored",
    intrinsic: true,
    description: "List the stored keys.",
    input: z.object({}),
    perform: (_, { step }) => storedKeys(step),
  }),
];
