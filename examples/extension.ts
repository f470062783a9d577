// Copy this file to ~/.perdure/extensions/, or name it in the setting `extensions`.
import { appendFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { ExtensionApi } from "perdure";
import { z } from "zod";

const notesOf = (workspace: string) => join(workspace, "NOTES.md");

export function register(api: ExtensionApi) {
  api.addTool({
    name: "note",
    description: "Add a line to the project's notes.",
    input: z.object({ text: z.string().trim().min(1) }),
    effects: ["write"],
    guidelines: ["Note each decision that a later reader could not work out from the code."],
    run: ({ text }, { workspace }) => appendFile(notesOf(workspace), `- ${text}\n`),
  });

  api.addCommand({
    name: "notes",
    description: "show the project's notes",
    readOnly: true,
    run: (_, { workspace }) => readFile(notesOf(workspace), "utf8").catch(() => "There are no notes yet."),
  });

  api.on("before_tool", ({ name, arguments: { path } }) => {
    if (name === "write_file" && path === "NOTES.md") return { block: "add to the notes with note()" };
  });
}
