import { parentPort } from "node:worker_threads";
import type { Program } from "../engine.ts";
import { type Packed, unpack } from "../packed.ts";
import { Interpreter } from "./interpreter.ts";

export interface TurnRequest {
  /** Given with a script's first turn. */
  program?: Program;
  delivery: Packed;
}

let interpreter: Interpreter;

parentPort!.on("message", ({ program, delivery }: TurnRequest) => {
  if (program) interpreter = new Interpreter(program);
  parentPort!.postMessage(interpreter.turn(unpack(delivery)));
});
