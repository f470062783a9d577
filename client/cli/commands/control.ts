import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { parseJson, type Json } from "../../../core/json.ts";
import type { PendingRequest } from "../../../core/session.ts";
import type { Perdure } from "../../index.ts";
import { withSession } from "../flags.ts";
import { print, printJson } from "../../terminal/io.ts";
import { readCallNumbers } from "../../terminal/replies.ts";

interface Flags {
  json?: boolean;
  request?: string;
  all?: boolean;
  always?: boolean;
  reason?: string;
  by?: string;
}

interface ApproveFlags extends Flags {
  project?: boolean;
  server?: boolean;
  plan?: string;
  strike?: number[];
}

interface ResolveFlags extends Pick<Flags, "json" | "by"> {
  done?: string | true;
  retry?: boolean;
}

function stop(signal: "cancel" | "pause", typed: string, { json }: Flags): Promise<void> {
  return withSession(typed, async (perdure, id) => {
    const result = await perdure[signal](id);
    if (json) printJson(result);
    else await (await import("../../terminal/outcome.ts")).explainStop(perdure, signal, result);
  });
}

function decide(
  verb: string,
  typed: string,
  { json, plan }: ApproveFlags,
  settle: (perdure: Perdure, id: string) => Promise<PendingRequest[]>,
): Promise<void> {
  return withSession(typed, async (perdure, id) => {
    const settled = await settle(perdure, id);
    await (await import("../../terminal/outcome.ts")).reportDecision(perdure, id, { verb, settled, json, plan });
  });
}

function requestsOf(listed: string[], flag: string | undefined): string[] | undefined {
  const ids = flag === undefined ? listed : [...listed, flag];
  return ids.length > 0 ? ids : undefined;
}

function readResult(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    throw new UsageError(`--done takes the call's result as JSON, such as '{"id": 1}'. A call's id goes before it.`);
  }
}

function resolveCall(typed: string, call: string | undefined, { done, retry, by, json }: ResolveFlags): Promise<void> {
  if ((done === undefined) === (retry === undefined))
    throw new UsageError("Give either --done [JSON], if the call took effect, or --retry, if it did not.");
  const value = typeof done === "string" ? readResult(done) : undefined;
  return withSession(typed, async (perdure, id) => {
    const resolved = await perdure.resolve(id, { call, done: !retry, value, retry, by });
    if (json) return printJson({ sessionId: id, resolved, done: !retry });
    print(`An amend will ${retry ? "make this call again" : "take this call as done"}: ${resolved.summary}`);
    await (await import("../../terminal/outcome.ts")).explainResolved(perdure, id);
  });
}

function withDecisionFlags(command: Command): Command {
  return command
    .option("--request <id>", "the request to settle (default: the oldest)")
    .option("--by <name>", "who decided (default: your user name)")
    .option("--json", "print the turn as JSON");
}

export function registerControlCommands(program: Command): void {
  program
    .command("cancel <id>")
    .description("stop the turn and its foreground commands; the session is kept")
    .option("--json", "print the turn as JSON")
    .action((id: string, flags: Flags) => stop("cancel", id, flags));

  program
    .command("pause <id>")
    .description("let running calls finish, and start no more")
    .option("--json", "print the turn as JSON")
    .action((id: string, flags: Flags) => stop("pause", id, flags));

  program
    .command("plan <id>")
    .description("show all that a script which waits for approval is about to do")
    .option("--request <id>", "the plan of this request's script (default: the oldest's)")
    .option("--json", "print it as JSON")
    .action((typed: string, { request, json }: Flags) =>
      withSession(typed, async (perdure, id) =>
        (await import("../previews.ts")).printPlan(await perdure.plan(id, { request }), id, json),
      ),
    );

  withDecisionFlags(program.command("approve <id> [requests...]"))
    .description("approve calls that the session waits for, or a whole plan")
    .option("--plan <id>", 'approve the plan that "perdure plan" showed with this id')
    .option(
      "--strike <numbers>",
      "with --plan, deny these of its calls, such as 2,4-6",
      (text, earlier: number[] = []) => [...earlier, ...readCallNumbers(text)],
    )
    .option("--all", "approve every call that waits")
    .option("--always", "also allow such calls for the rest of the session")
    .option("--project", "as --always, but for every session in this workspace")
    .option("--server", "as --always, but for all tools of the call's MCP server")
    .action((typed: string, requests: string[], { json, request, ...flags }: ApproveFlags) =>
      decide("Approved", typed, { json, plan: flags.plan }, (perdure, id) =>
        perdure.approve(id, { request: requestsOf(requests, request), ...flags }),
      ),
    );

  withDecisionFlags(program.command("deny <id> [requests...]"))
    .description("deny a call, or decline a question")
    .option("--all", "deny all that waits")
    .option("--reason <text>", "tell the script why")
    .action((typed: string, requests: string[], { json, request, ...flags }: Flags) =>
      decide("Denied", typed, { json }, (perdure, id) =>
        perdure.deny(id, { request: requestsOf(requests, request), ...flags }),
      ),
    );

  withDecisionFlags(program.command("answer <id> <text>"))
    .description("answer a question, with text, a choice's number, or JSON for a form")
    .action((typed: string, text: string, { json, ...flags }: Flags) =>
      decide("Answered", typed, { json }, (perdure, id) => perdure.answer(id, text, flags)),
    );

  program
    .command("resolve <id> [call]")
    .description("say what became of a call that may or may not have taken effect (default: the oldest)")
    .option("--done [json]", "it took effect, and an amend gets this result")
    .option("--retry", "it did not, and an amend makes it again")
    .option("--by <name>", "who says so (default: your user name)")
    .option("--json", "print the call as JSON")
    .action(resolveCall);
}
