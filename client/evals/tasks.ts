import { z } from "zod";
import { messageOf, UsageError } from "../../core/errors.ts";
import { parseLenientJson } from "../../core/host/files/data-file.ts";
import { readUserText } from "../../core/host/files/text-file.ts";
import { isJsonObject, type JsonObject } from "../../core/json.ts";
import type { SettingsInput } from "../../core/settings/index.ts";

export interface GoldCall {
  tool: string;
  /** Only these arguments are checked. */
  args?: JsonObject;
}

export interface Task {
  id: string;
  prompt: string;
  calls: GoldCall[];
  answer: string | number;
  /** What a bundled task runs with, unless the run says otherwise. A file cannot set it. */
  settings?: SettingsInput;
}

const FORM = '{"id": "a", "prompt": "…", "calls": [{"tool": "…", "args": {…}}], "answer": "…"}';

function lowerKeys(value: unknown): unknown {
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key.trim().toLowerCase(), item]);
  const folded = Object.fromEntries(entries) as JsonObject;
  if (Object.keys(folded).length < entries.length) throw new SyntaxError("two keys differ only in letter case");
  return folded;
}

const text = z.string().trim().min(1);
const textOrNumber = z.union([text, z.number()], "expected text or a number");
// Events hold only 2,000 characters of a call's arguments, so longer ones would always be scored as wrong.
const goldArguments = z
  .record(z.string(), z.json())
  .refine(
    (args) => JSON.stringify(args).length <= 2000,
    "over 2,000 characters cannot be checked. Leave out the long ones",
  );
// Strict, because a misspelt `args` would pass every argument unchecked.
const goldCall = z.strictObject({ tool: text, args: goldArguments.nullish() });
const taskLine = z.preprocess(
  lowerKeys,
  z.object({
    id: textOrNumber.transform(String),
    prompt: text,
    calls: z.array(
      z.preprocess(lowerKeys, goldCall).transform(({ tool, args }) => ({ tool, args: args ?? undefined })),
    ),
    answer: textOrNumber,
  }),
);

async function readLine(line: string): Promise<Task | undefined> {
  // A comma after the object is what is left of a list.
  const value = await parseLenientJson(line.replace(/\}\s*,\s*$/, "}"));
  if (value === undefined) return undefined;
  const { data, error } = taskLine.safeParse(value);
  if (data) return data;
  const { path, message } = error!.issues[0]!;
  throw new SyntaxError(`${path.length > 0 ? `${path.join(".")}: ` : ""}${message.replace("Invalid input: ", "")}`);
}

/** Reads a JSONL file of tasks. Nothing runs unless every line is good. */
export async function readTasks(path: string): Promise<Task[]> {
  const lineOf = new Map<string, number>();
  const tasks: Task[] = [];
  for (const [index, line] of readUserText(path, "task file").split("\n").entries()) {
    try {
      // Files joined with `cat` keep their byte order marks, which `trim` drops.
      const task = await readLine(line.trim());
      if (!task) continue;
      if (lineOf.has(task.id))
        throw new SyntaxError(`the id "${task.id}" is already used on line ${lineOf.get(task.id)}`);
      lineOf.set(task.id, index + 1);
      tasks.push(task);
    } catch (error) {
      const reason = error instanceof RangeError ? "it is nested too deeply" : messageOf(error).replace(" line 1,", "");
      throw new UsageError(`${path}, line ${index + 1}: ${reason}. Write each task on one line, as ${FORM}.`);
    }
  }
  if (tasks.length === 0) throw new UsageError(`${path} holds no tasks. Write one on each line, as ${FORM}.`);
  return tasks;
}
