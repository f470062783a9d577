import { parentPort } from "node:worker_threads";
import type { Delivery, Program } from "../engine.ts";
import { Interpreter } from "./interpreter.ts";

export interface TurnRequest {
  /** Given with a script's first turn. */
  program?: Program;
  delivery: Delivery;
}

let interpreter: Interpreter;

parentPort!.on("message", ({ program, delivery }: TurnRequest) => {
  if (program) interpreter = new Interpreter(program);
  parentPort!.postMessage(interpreter.turn(delivery));
});
