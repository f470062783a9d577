import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import { listProcesses } from "../../core/host/processes/index.ts";
import { describeSandbox } from "../../core/host/sandboxes/describe.ts";
import type { Store } from "../../core/host/store/index.ts";
import { seesWorkspace } from "../../core/policy/host-access.ts";
import type { Session } from "../../core/session.ts";
import { allCommands, BUILT_IN_COMMANDS, findCommand, parseCommand } from "../../core/slash.ts";
import { REPORTS, type SessionView } from "../../core/slash-reports.ts";
import { oneLine } from "../../core/text.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";
import { glob } from "../tools/files/search.ts";
import { onHostedWorkspace } from "../tools/hosted/index.ts";
import { hasHostedWorkspace } from "../tools/processes/session-sandbox.ts";
import {
  builtIn,
  type CallContext,
  type SessionContext,
  type SlashCommand,
  ToolError,
  type ToolSource,
} from "../engine/tool.ts";
import type { HostCommand } from "../engine/step/host-command.ts";
import { changesOf } from "../rewind/changes.ts";
import { statusOfServers } from "./servers.ts";
import { listTools } from "./tools.ts";

export const slashCommands: Record<string, HostCommand> = {
  commands: async (_, { toolbox }) => allCommands(await (await toolbox()).commands()),
  servers: async (_, { toolbox }) => statusOfServers(await toolbox()),
  files: async (pattern, { toolbox, signal }) => findFiles(String(pattern), (await toolbox()).context, signal),
  async command(args, { toolbox }) {
    const { name, argument } = z.object({ name: z.string(), argument: z.string() }).parse(args);
    return (await findAdded(await toolbox(), name)).run(argument);
  },
};

async function findAdded({ commands, missing }: Toolbox, name: string): Promise<SlashCommand> {
  const command = findCommand(await commands(), name);
  if (command) return command;
  const broken = missing.filter((part) => part.broken);
  const causes = broken.map((part) => `\n${part.name} did not load: ${part.reason}`).join("");
  throw new UsageError(`There is no command /${oneLine(name, 40)}. See /help.${causes}`);
}

/** Shows a person what `glob` would show a script. Of a call's context, `glob` uses only the session and the signal. */
async function findFiles(pattern: string, session: SessionContext, signal: AbortSignal): Promise<string[]> {
  if (!seesWorkspace(session)) return [];
  return (await (hasHostedWorkspace(session) ? onHostedWorkspace(glob) : glob).run({ pattern }, {
    ...session,
    signal,
  } as CallContext)) as string[];
}

export function createSlashSource(store: Store, toolboxOf: (session: Session) => Promise<Toolbox>): ToolSource {
  const tool = builtIn({
    name: "slash_command",
    description:
      "Run one of the chat's read-only commands, such as /status, /cost, /files or /tools. /help lists them.",
    input: z.strictObject({ command: z.string().min(1) }),
    output: z.string(),
    effects: ["read"],
    recovery: "repeat",
    exposure: "direct",
    optional: true,
    summarize: ({ command }) => command,
    async run({ command }, call) {
      const session = await store.sessions.get(call.sessionId);
      if (!session) throw new ToolError("The session is gone.");
      return runForModel(command, { store, session, toolbox: await toolboxOf(session), signal: call.signal });
    },
  });
  return { offer: () => ({ tools: [tool] }) };
}

interface ModelScope {
  store: Store;
  session: Session;
  toolbox: Toolbox;
  signal: AbortSignal;
}

async function runForModel(text: string, scope: ModelScope): Promise<string> {
  const line = parseCommand(text.trim().replace(/^\/?/, "/"));
  if (!line) throw new UsageError('Give a command and its argument, such as "/tools read_file".');
  const command = findCommand(BUILT_IN_COMMANDS, line.name) ?? (await findAdded(scope.toolbox, line.name));
  if (!command.readOnly) throw new UsageError(`Only the user can run /${command.name}. /help lists what you can run.`);
  if (!("run" in command)) return REPORTS[command.name](line.argument, viewOf(scope));
  const result = await command.run(line.argument);
  return "text" in result ? result.text : result.prompt;
}

function viewOf({ store, session, toolbox, signal }: ModelScope): SessionView {
  const { workspace, home, folder, settings, env } = toolbox.context;
  const { title, state, turn, usage } = session.checkpoint;
  const about = { sessionId: session.id, title, state, turns: turn.number, totalUsage: usage };
  return {
    commands: async () => allCommands(await toolbox.commands()).filter((command) => command.readOnly),
    facts: async () => ({
      workspace,
      provider: settings.provider,
      model: settings.model,
      session: {
        ...about,
        processes: await listProcesses(folder, env),
        sandbox: await describeSandbox(store, home, session, settings.sandbox, env),
      },
    }),
    events: () => store.events.read(session.id),
    files: (pattern) => findFiles(pattern, toolbox.context, signal),
    tools: async () => listTools(toolbox),
    changes: (options) => changesOf({ store, session, context: toolbox.context, signal }, options),
    servers: () => statusOfServers(toolbox),
  };
}
