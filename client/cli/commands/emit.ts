import type { Command } from "commander";
import { messageOf, UsageError } from "../../../core/errors.ts";
import { type Json, parseJson } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { print, printJson } from "../../terminal/io.ts";
import { isUnderWay } from "../../status.ts";
import { withSession } from "../flags.ts";

function readValue(text: string): Json {
  try {
    return parseJson(text.trim());
  } catch (error) {
    throw new UsageError(
      `The event's value is not JSON: ${oneLine(messageOf(error), 200)}. Write it as '{"order": 7}', or text as '"paid"'.`,
    );
  }
}

export function registerEmitCommand(program: Command): void {
  program
    .command("emit <id> <name> [json]")
    .description("send an event to a script's wait_for_event; it is kept until the script asks for it")
    .option("--key <key>", "events with one name and one key count once")
    .option("--json", "print the receipt as JSON")
    .action(
      (typed: string, name: string, text: string | undefined, { key, json }: { key?: string; json?: boolean }) => {
        const value = text === undefined ? undefined : readValue(text);
        return withSession(typed, async (perdure, id) => {
          const receipt = await perdure.emit(id, name, value, { key });
          if (json) return printJson(receipt);
          if (receipt.duplicate) return print(`The event ${oneLine(name)} with that key came before, and counts once.`);
          const { state } = await perdure.result(id);
          const isIdle = !isUnderWay(state);
          print(
            `Sent the event ${oneLine(name)}.${isIdle ? ` The session is ${state}, so it is kept until a script waits for it.` : ""}`,
          );
        });
      },
    );
}
