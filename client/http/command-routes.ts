import { z } from "zod";
import type { ChangedFile, Changes } from "../../core/changes.ts";
import type { CommandInfo } from "../../core/slash.ts";
import type { ServerContext } from "./context.ts";
import type { Described } from "./replies.ts";

const changedFile = z.object({
  path: z.string(),
  change: z.enum(["added", "deleted", "changed"]),
  added: z.int(),
  removed: z.int(),
  diff: z.string(),
} satisfies Described<ChangedFile>);

const changes = z.object({
  turn: z.int().nullable(),
  files: z.array(changedFile),
  notes: z.array(z.string()).describe("What is not shown, and why."),
} satisfies Described<Changes>);

const command = z.object({
  name: z.string(),
  hint: z.string().optional(),
  description: z.string(),
  readOnly: z.boolean(),
} satisfies Described<CommandInfo>);

/** What the chat's slash commands give. Added commands are the operator's alone, since they come from the server's home too. */
export function addCommandRoutes({ api, perdure, options }: ServerContext): void {
  api.route(
    {
      name: "showDiff",
      method: "get",
      path: "/sessions/:id/diff",
      summary: "What a session changed in its workspace",
      access: "owner",
      query: z.strictObject({
        turn: z
          .union([z.literal("last"), z.coerce.number().int().min(1)])
          .optional()
          .describe("Default: all turns."),
      }),
      returns: changes,
    },
    ({ sessionId, query }) => perdure.diff(sessionId, query),
  );

  api.route(
    {
      name: "listCommands",
      method: "get",
      path: "/commands",
      summary: "List the slash commands",
      returns: z.array(command),
    },
    () => perdure.commands(options),
  );

  api.route(
    {
      name: "runCommand",
      method: "post",
      path: "/commands/:name",
      summary: "Run a slash command that is not built in, for a text to show or a prompt to send",
      body: z.strictObject({ argument: z.string().default("") }),
      returns: z.object({ text: z.string().optional(), prompt: z.string().optional() }),
    },
    async ({ params, body }) => {
      const reply = await perdure.runCommand(params.name ?? "", body.argument, options);
      return "text" in reply ? reply : { prompt: reply.prompt };
    },
  );
}
