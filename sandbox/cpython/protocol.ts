// A CPython script is a process, which cannot be replayed. Its journal holds a relay in its place, which reaches the process
// through calls of its own. These are their names and shapes, and so a stored format.
import type { Json } from "../../core/json.ts";
import type { Outcome } from "../../core/tools.ts";
import type { AskedCall, Program, ScriptEnd } from "../engine.ts";

/** Starts the process. Policy judges it as a command. */
export const START = "cpython";
/** Hands the process results, and takes what it has asked for and printed since. */
export const EXCHANGE = "cpython.exchange";
/** A timer, `{ ms }`, until the next exchange. */
export const REST = "cpython.rest";

export type StartArguments = { code: string; input?: Json };

/** How many of the process's calls have been taken, and how many bytes of its output. */
export type Cursor = { calls: number; output: number };

export type ExchangeArguments = {
  processId: string;
  /** `number` counts the process's calls from 0. */
  results: { number: number; outcome: Outcome }[];
  from: Cursor;
  /** How long to wait for a call or the end. */
  patienceMs: number;
};

export interface Exchanged {
  /** `hasThreads` says that the process may go on while this call waits. */
  calls: { name: string; args: Json; hasThreads: boolean }[];
  output: string;
  next: Cursor;
  end?: ScriptEnd;
}

/** It is always a relay's first call. */
export function startOf({ compiled, input }: Program): AskedCall {
  const args: StartArguments = { code: compiled as string, ...(input !== null && { input }) };
  return { id: 0, name: START, args };
}

/** Whether a call only carries the script's own. No policy, guard or event knows of it. */
export function isCarrier({ name }: { name: string }): boolean {
  return name === EXCHANGE || name === REST;
}

/** Whether the relay made a call for itself. The ledger leaves it out. */
export function isRelays(call: { name: string }): boolean {
  return call.name === START || isCarrier(call);
}

/** The reason that each refusal gives. */
export const NOT_JOURNALED = "A CPython script is a process, whose own reads and writes are not journaled";
