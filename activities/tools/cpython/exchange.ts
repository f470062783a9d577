// One exchange with a script's process. It takes nothing away, so a retry finds all that the last attempt did.
import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { processFolder, type ProcessRef, readExit, readStarted } from "../../../core/host/processes/records.ts";
import { exitCodeOf, type ProcessState, stateOf } from "../../../core/host/processes/state.ts";
import type { Channel } from "../../../core/host/sandboxes/channel.ts";
import type { ExchangeArguments, Exchanged } from "../../../sandbox/cpython/protocol.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import { type CallContext, ToolError, TransientError } from "../../engine/tool.ts";
import { readSpool, spooledBytes } from "../processes/spool.ts";
import { channelTo } from "./process.ts";

const BATCH = { calls: 256, bytes: 16 * 1024 * 1024 };
const LONGEST_POLL_MS = 250;

const json = z.custom<Exchanged["calls"][number]["args"]>((value) => value !== undefined);
const callMessage = z.object({ name: z.string().max(1000), args: json, hasThreads: z.boolean() });
const endMessage = z.union([
  z.object({ ok: z.literal(true), value: json, next: z.object({ input: json }).optional() }),
  z.object({
    ok: z.literal(false),
    error: z.object({
      name: z.string().max(1000),
      message: z.string(),
      code: z.union([z.string().max(1000), z.number()]).optional(),
      line: z.int().optional(),
    }),
  }),
]);

function parse<Schema extends z.ZodType>(schema: Schema, bytes: Buffer): z.output<Schema> {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new ToolError("the script's process sent a message that cannot be read. Use only the module tools to call.");
  }
}

function death(state: ProcessState): ScriptEnd {
  const code = exitCodeOf(state);
  const how = code !== null ? `ended with exit code ${code}` : state.status === "lost" ? "was lost" : "was stopped";
  const hint = code === 137 ? " It was killed, perhaps for lack of memory." : "";
  const message =
    code === 127
      ? "There is no python3 where this session's commands run. Install it, or choose a sandbox.image that has it."
      : `The script's Python process ${how} before the script had finished.${hint}`;
  return { ok: false, error: { name: "ProcessDied", message } };
}

async function readCalls(channel: Channel, from: number): Promise<Exchanged["calls"]> {
  const calls: Exchanged["calls"] = [];
  for (let size = 0; calls.length < BATCH.calls && size < BATCH.bytes;) {
    const bytes = await channel.read(`call.${from + calls.length}`);
    if (!bytes) break;
    calls.push(parse(callMessage, bytes));
    size += bytes.length;
  }
  return calls;
}

async function talk(
  ref: ProcessRef,
  { results, from, patienceMs }: ExchangeArguments,
  call: CallContext,
): Promise<Exchanged> {
  const start = readStarted(ref);
  if (!start) return { calls: [], output: "", next: from, end: death({ status: "lost" }) };
  const channel = await channelTo(ref, start, call);
  const since = Date.now();
  let state = stateOf(ref, start);
  let calls: Exchanged["calls"] = [];
  if (state.status === "running")
    for (const { number, outcome } of results)
      await channel.write(`result.${number}`, Buffer.from(JSON.stringify(outcome)));

  while (state.status === "running") {
    calls = await readCalls(channel, from.calls);
    const waitedMs = Date.now() - since;
    if (calls.length > 0 || waitedMs >= patienceMs) break;
    const pollMs = Math.min(2 + waitedMs / 20, LONGEST_POLL_MS);
    await delay(pollMs, undefined, { signal: call.signal });
    // To ask whether a process lives can take a program's start, so the quick polls look only for its exit.
    if (readExit(ref) || pollMs === LONGEST_POLL_MS) state = stateOf(ref, start);
  }

  const isRunning = state.status === "running";
  const folder = processFolder(ref);
  const written = state.exit?.written.stdout ?? spooledBytes(folder, "stdout");
  const { text, next } = readSpool(folder, "stdout", from.output, Math.max(written, from.output), isRunning);
  const heard = { calls, output: text, next: { calls: from.calls + calls.length, output: next } };
  if (isRunning) return heard;
  const last = exitCodeOf(state) === 0 ? await channel.read("end") : undefined;
  return { ...heard, end: last ? parse(endMessage, last) : death(state) };
}

export async function exchange(args: ExchangeArguments, call: CallContext): Promise<Exchanged> {
  try {
    return await talk({ sessionFolder: call.folder, id: args.processId }, args, call);
  } catch (error) {
    // A hosted sandbox can be out of reach for a while.
    throw error instanceof ToolError ? error : new TransientError(messageOf(error), { beforeEffect: false });
  }
}
