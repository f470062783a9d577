import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import {
  indexFile,
  type Offsets,
  processFolder,
  type ProcessRef,
  readRecord,
  writeRecord,
} from "../../../core/host/processes/records.ts";
import { exitCodeOf, PROCESS_STATUSES, type ProcessState } from "../../../core/host/processes/state.ts";
import type { Json } from "../../../core/json.ts";
import type { Claim } from "../../engine/tool.ts";
import { type Excerpt, readSpool, spooledBytes, type Stream } from "./spool.ts";

export const commandResult = z.object({
  stdout: z.string(),
  stderr: z.string(),
  exit_code: z.number().nullable(),
  status: z.enum(PROCESS_STATUSES),
  process_id: z.string(),
  truncated: z.boolean(),
});

export type CommandResult = z.infer<typeof commandResult>;

type Reading = { result: CommandResult; next: Offsets };

const BEGINNING: Offsets = { stdout: 0, stderr: 0 };

/** The output that a command wrote before it ended. It is the same at every reading, so it needs no note. */
export function finalResult(ref: ProcessRef, state: ProcessState): CommandResult {
  return read(ref, state, BEGINNING, state.exit?.written).result;
}

/** What an earlier attempt at this call read, which its retry must give again. */
export function earlierResult(ref: ProcessRef, claim: Claim): CommandResult | undefined {
  return claim.note ? moveCursor(ref, claim.note as Reading) : undefined;
}

const readers = new Map<string, Promise<unknown>>();

/** The output since the last read. Reads of one command take turns, so that each piece goes to one of them. */
export function readOn(
  ref: ProcessRef,
  state: ProcessState,
  claim: Claim,
  ifUnread = BEGINNING,
): Promise<CommandResult> {
  const take = async (): Promise<CommandResult> => {
    const reading = read(ref, state, cursorOf(ref) ?? ifUnread);
    // Noted before the cursor moves: a crash between the two then loses no output.
    await claim.update(reading);
    return moveCursor(ref, reading);
  };
  const key = processFolder(ref);
  const turn: Promise<CommandResult> = (readers.get(key) ?? Promise.resolve()).then(take, take).finally(() => {
    if (readers.get(key) === turn) readers.delete(key);
  });
  readers.set(key, turn);
  return turn;
}

function read(ref: ProcessRef, state: ProcessState, from: Offsets, to?: Offsets): Reading {
  const { status } = state;
  const folder = processFolder(ref);
  const excerpt = (stream: Stream): Excerpt =>
    readSpool(folder, stream, from[stream], to?.[stream] ?? spooledBytes(folder, stream), status === "running");
  const stdout = excerpt("stdout");
  const stderr = excerpt("stderr");
  return {
    result: {
      stdout: stdout.text,
      stderr: stderr.text,
      exit_code: exitCodeOf(state),
      status,
      process_id: ref.id,
      truncated: stdout.truncated || stderr.truncated,
    },
    next: { stdout: stdout.next, stderr: stderr.next },
  };
}

function cursorOf(ref: ProcessRef): Offsets | undefined {
  return readRecord(indexFile(ref, "cursors"), BEGINNING);
}

function moveCursor(ref: ProcessRef, { result, next }: Reading): CommandResult {
  const { stdout, stderr } = cursorOf(ref) ?? BEGINNING;
  const path = indexFile(ref, "cursors");
  mkdirSync(dirname(path), { recursive: true });
  writeRecord(path, { stdout: Math.max(stdout, next.stdout), stderr: Math.max(stderr, next.stderr) });
  return result;
}

/** A result as the model reads it after a direct call. */
export function displayResult(value: Json): string {
  const { stdout, stderr, exit_code, status, process_id } = value as CommandResult;
  const ending = status === "exited" ? `[exit code ${exit_code}]` : `[${status}, process_id ${process_id}]`;
  return [stdout.trimEnd(), stderr && `[stderr]\n${stderr.trimEnd()}`, ending].filter(Boolean).join("\n");
}
