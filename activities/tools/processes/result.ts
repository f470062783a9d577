import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import { InTurns } from "../../../core/by-key.ts";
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

/** All output up to now, or up to the command's end. It moves no cursor, so a retry needs no note of it. */
export function resultSoFar(ref: ProcessRef, state: ProcessState): CommandResult {
  return read(ref, state, BEGINNING, state.exit?.written).result;
}

/** What an earlier attempt at this call read, which its retry must give again. */
export function earlierResult(ref: ProcessRef, claim: Claim): CommandResult | undefined {
  const reading = claim.note as Reading | undefined;
  if (reading) moveCursor(ref, reading.next);
  return reading?.result;
}

/** Keeps a command in `process.list` after its end, with all of its output left to read. */
export function keepAsHandle(ref: ProcessRef): void {
  moveCursor(ref, BEGINNING);
}

const readers = new InTurns();

/** The output since the last read. Reads of one command take turns, so that each piece goes to one of them. */
export function readOn(
  ref: ProcessRef,
  state: ProcessState,
  claim: Claim,
  ifUnread = BEGINNING,
): Promise<CommandResult> {
  return readers.run(processFolder(ref), async () => {
    const reading = read(ref, state, cursorOf(ref) ?? ifUnread);
    // Noted before the cursor moves: a crash between the two then loses no output.
    await claim.update(reading);
    moveCursor(ref, reading.next);
    return reading.result;
  });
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

function moveCursor(ref: ProcessRef, next: Offsets): void {
  const { stdout, stderr } = cursorOf(ref) ?? BEGINNING;
  const path = indexFile(ref, "cursors");
  mkdirSync(dirname(path), { recursive: true });
  writeRecord(path, { stdout: Math.max(stdout, next.stdout), stderr: Math.max(stderr, next.stderr) });
}

export function warnOfCut(value: Json): string | undefined {
  if (!(value as CommandResult).truncated) return undefined;
  return "A command's output was too long, and its middle was left out. To have all of it, redirect it to a file.";
}

/** A result as the model reads it after a direct call. */
export function displayResult(value: Json): string {
  const { stdout, stderr, exit_code, status, process_id } = value as CommandResult;
  const ending = status === "exited" ? `[exit code ${exit_code}]` : `[${status}, process_id ${process_id}]`;
  return [stdout.trimEnd(), stderr && `[stderr]\n${stderr.trimEnd()}`, ending, warnOfCut(value)]
    .filter(Boolean)
    .join("\n");
}
