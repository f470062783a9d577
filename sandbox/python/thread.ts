import { parentPort } from "node:worker_threads";
import type { Program } from "../engine.ts";
import { type Packed, unpack } from "../packed.ts";
import { Interpreter } from "./interpreter.ts";

export interface ExchangeRequest {
  /** Given with a script's first exchange. */
  start?: { program: Program; hasTimeLimit: boolean };
  delivery: Packed;
}

let interpreter: Interpreter;

parentPort!.on("message", (request: ExchangeRequest | "measure") => {
  if (request === "measure") return parentPort!.postMessage(interpreter.measureMb());
  if (request.start) interpreter = new Interpreter(request.start.program, request.start.hasTimeLimit);
  parentPort!.postMessage(interpreter.react(unpack(request.delivery)));
});
