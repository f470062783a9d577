import { UsageError } from "../../core/errors.ts";
import type { FollowFlags } from "../terminal/follow.ts";
import { print } from "../terminal/io.ts";
import type { Perdure, TurnOptions } from "../index.ts";
import { Dialogue, reopenCommand } from "../slash/index.ts";

const LINGER_MS = 1000;
/** The Up key recalls what was typed in this many sessions. */
const RECALLED_SESSIONS = 100;
const FAREWELLS: Record<string, string> = {
  running: "The turn goes on without you. ",
  waiting: "The session waits for you. ",
  paused: "The session is paused. ",
};

/** Chats until the person leaves or the input ends. All that can be refused is refused before the screen is taken. */
export async function chat(
  perdure: Perdure,
  { confirmTrust, ...options }: TurnOptions,
  flags: FollowFlags,
): Promise<void> {
  const dialogue = new Dialogue(perdure, options);
  const outlook = await dialogue.outlook({ id: options.id, confirmTrust });

  const hasScreen = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  if (!hasScreen || flags.json || flags.events) return (await import("./lines.ts")).chatInLines(dialogue, flags);
  if (flags.detach) throw new UsageError("--detach needs a prompt. To detach from a chat, leave it with Ctrl-D.");
  const { Screen } = await import("./screen.ts");
  const recent = await perdure.list({ workspace: outlook.workspace, limit: RECALLED_SESSIONS });
  await new Screen(dialogue, outlook, recent.map(({ sessionId }) => sessionId).reverse()).run();

  // Someone may have deleted the session meanwhile.
  const last = dialogue.sessionId && (await perdure.result(dialogue.sessionId).catch(() => undefined));
  if (last) print(`${FAREWELLS[last.state] ?? ""}Come back with: ${reopenCommand(last.sessionId)}`);
  // What the chat began ahead of need, such as starting the stack, must not keep the person from their shell.
  setTimeout(() => process.exit(), LINGER_MS).unref();
}
