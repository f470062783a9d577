// A server's prompts, as the slash commands `/SERVER:PROMPT`.
import type { PromptMessage } from "@modelcontextprotocol/client";
import { messageOf, UsageError } from "../../../core/errors.ts";
import type { McpServer } from "../../../core/settings/mcp.ts";
import { argumentsOf, commandNameOf } from "../../../core/slash.ts";
import { oneLine } from "../../../core/text.ts";
import type { CallContext, SessionContext, SlashCommand } from "../../engine/tool.ts";
import type { Connection } from "./connection.ts";
import type { ListedPrompt } from "./listing.ts";
import type { Pool } from "./pool.ts";

const hintOf = (prompt: ListedPrompt): string =>
  prompt.arguments.map(({ name, required }) => (required ? name : `[${name}]`)).join(" ");

/** Values come as `name=value` or in order, and the last one takes all the words that are left. */
function valuesFor(prompt: ListedPrompt, argument: string, command: string): Record<string, string> {
  const names = prompt.arguments.map(({ name }) => name);
  const values = new Map<string, string>();
  const words = argumentsOf(argument).filter((word) => {
    const name = names.find((each) => word.startsWith(`${each}=`));
    return name === undefined || !values.set(name, word.slice(name.length + 1));
  });
  const open = names.filter((name) => !values.has(name));
  const isOneText = names.length === 1 && open.length === 1 && words.length > 1;
  for (const [index, name] of open.slice(0, words.length).entries())
    values.set(
      name,
      isOneText ? argument : words.slice(index, index === open.length - 1 ? undefined : index + 1).join(" "),
    );
  const lacks = prompt.arguments.some(({ name, required }) => required && !values.has(name));
  if (lacks || (open.length === 0 && words.length > 0))
    throw new UsageError(`Use it like this: /${command} ${hintOf(prompt)}`.trim());
  return Object.fromEntries(values);
}

function textOf({ role, content }: PromptMessage): string {
  const lead = role === "assistant" ? "Assistant: " : "";
  if (content.type === "text") return lead + content.text;
  if (content.type === "resource_link") return `${lead}The resource ${content.uri}`;
  if (content.type !== "resource") return `${lead}[The prompt's ${content.type} was left out.]`;
  const { resource } = content;
  const held = "text" in resource ? `:\n${resource.text}` : ", which get_resource reads.";
  return `${lead}The resource ${resource.uri}${held}`;
}

/** A server that cannot list its prompts has none, and keeps its tools. */
export async function promptCommands(
  pool: Pool,
  [server, settings]: [string, McpServer],
  session: SessionContext,
): Promise<SlashCommand[]> {
  const send = <T>(seconds: number, request: (connection: Connection, call: CallContext) => Promise<T>): Promise<T> => {
    // Of a call's context, a connection uses only these. Outside a turn there is nobody to put a question to.
    const call = { ...session, signal: AbortSignal.timeout(Math.ceil(seconds * 1000)) } as CallContext;
    call.ask = async (): Promise<undefined> => undefined;
    return pool.run(server, settings, call, (connection) => request(connection, call));
  };
  const prompts = await send(settings.start_timeout_seconds, (connection, call) => connection.listPrompts(call)).catch(
    (error: unknown) => void session.log.warn({ server, reason: messageOf(error) }, "Cannot list a server's prompts"),
  );
  return (prompts ?? []).map((prompt): SlashCommand => {
    const name = commandNameOf(`${server}:${prompt.name}`);
    return {
      name,
      hint: oneLine(hintOf(prompt)),
      description: oneLine(prompt.description ?? `a prompt of the MCP server ${server}`, 300),
      readOnly: false,
      async run(argument) {
        const values = valuesFor(prompt, argument, name);
        const { messages } = await send(settings.timeout_seconds, (connection, call) =>
          connection.getPrompt(prompt.name, values, call),
        ).catch((error: unknown) => Promise.reject(new UsageError(`/${name} failed: ${messageOf(error)}`)));
        return { prompt: messages.map(textOf).join("\n\n"), mentions: argument };
      },
    };
  });
}
