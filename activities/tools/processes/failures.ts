// Only a `ToolError` with an exit code as its `code` says that a command ran to its end and reported a failure.
// After any of the other errors here, the command may have done all of its work, or a part.
import type { StartRecord } from "../../../core/host/processes/records.ts";
import { oneLine, tailOf } from "../../../core/text.ts";
import { OutcomeUnknown, ToolError } from "../../engine/tool.ts";
import type { CommandResult } from "./result.ts";

const TAIL_CHARACTERS = 2000;

/** Its `code` is the process id. */
export function stillRunning(result: CommandResult, seconds: number): Error {
  const id = result.process_id;
  const message =
    `The command has not ended after ${seconds} s, and goes on running. Do not start it again. ` +
    `Wait with process.wait({ process_id: "${id}" }), adding a timeout if it may never end, or end it with process.stop.`;
  return named("StillRunning", message + tailsOf(result), id);
}

export function checkFailure(result: CommandResult): Error {
  const { status, exit_code } = result;
  const tails = tailsOf(result);
  if (exit_code !== null) return new ToolError(`The command exited with code ${exit_code}.${tails}`, exit_code);
  if (status === "timed_out") return named("TimeoutError", `The command timed out.${tails}`, status);
  return named("Interrupted", `The command was stopped.${tails}`, status);
}

export function outcomeUnknown({ command }: StartRecord): Error {
  const message =
    `The command \`${oneLine(command)}\` was started, but its supervisor was killed, or its sandbox or the machine stopped, so ` +
    "nothing tells how far it got. It was not run again: check what it did before you repeat it.";
  return new OutcomeUnknown(message);
}

function named(name: string, message: string, code?: string): Error {
  return Object.assign(new ToolError(message, code), { name });
}

function tailsOf({ stdout, stderr }: CommandResult): string {
  return Object.entries({ stdout: stdout.trimEnd(), stderr: stderr.trimEnd() })
    .filter(([, text]) => text)
    .map(([name, text]) => {
      const heading = text.length > TAIL_CHARACTERS ? `the end of ${name}` : name;
      return `\n[${heading}]\n${tailOf(text, TAIL_CHARACTERS)}`;
    })
    .join("");
}
