import type { Subject } from "../../../core/tools.ts";
import type { Tool } from "../../engine/tool.ts";
import { absolute } from "../files/paths.ts";
import { interruptCommand, runCommand } from "./command.ts";
import { conductOfCommand, rehearseCommand } from "./conduct.ts";
import { type Command, folderOf } from "./launch.ts";
import { displayResult, warnOfCut } from "./result.ts";

type Behaviour =
  | "effects"
  | "recovery"
  | "timeoutMs"
  | "run"
  | "interrupt"
  | "inspect"
  | "summarize"
  | "preview"
  | "previewLanguage"
  | "display"
  | "warn"
  | "conduct"
  | "rehearse";

/** The part of a tool that follows from its arguments making one shell command. */
export function commandBehaviour<Args>(commandOf: (args: Args) => Command): Pick<Tool<Args>, Behaviour> {
  return {
    effects: ["execute"],
    recovery: "reconcile",
    timeoutMs: 0,
    run: (args, call) => runCommand(commandOf(args), call),
    interrupt: (args, call) => interruptCommand(commandOf(args), call),
    inspect(args, session) {
      const command = commandOf(args);
      const subjects: Subject[] = [
        { kind: "command", command: command.text, sandboxed: session.settings.sandbox.enabled },
      ];
      if (command.cwd !== undefined) subjects.push({ kind: "path", path: folderOf(command, session), access: "read" });
      return { subjects };
    },
    conduct(args, session) {
      const { text, cwd = "." } = commandOf(args);
      return conductOfCommand(text, absolute(cwd, session));
    },
    rehearse: (args, _, unknown) => rehearseCommand(commandOf(args).background === true, unknown),
    summarize: (args) => commandOf(args).text,
    previewLanguage: "bash",
    preview(args) {
      const { text, cwd } = commandOf(args);
      return cwd === undefined ? text : `# in ${JSON.stringify(cwd)}\n${text}`;
    },
    display: displayResult,
    warn: warnOfCut,
  };
}
