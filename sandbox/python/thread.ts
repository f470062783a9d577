import { parentPort } from "node:worker_threads";
import type { Program } from "../engine.ts";
import { type Packed, unpack } from "../packed.ts";
import { Interpreter } from "./interpreter.ts";

export interface ExchangeRequest {
  /** Given with a script's first exchange. */
  program?: Program;
  delivery: Packed;
}

let interpreter: Interpreter;

parentPort!.on("message", ({ program, delivery }: ExchangeRequest) => {
  if (program) interpreter = new Interpreter(program);
  parentPort!.postMessage(interpreter.react(unpack(delivery)));
});
