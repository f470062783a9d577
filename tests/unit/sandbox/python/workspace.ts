import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "@jest/globals";
import { fileTools } from "../../../../activities/tools/files/index.ts";
import { createSqlSource } from "../../../../activities/tools/sql/index.ts";
import { describeError } from "../../../../core/errors.ts";
import { failure, type Outcome, toolName } from "../../../../core/tools.ts";
import { tempFolder } from "../../../support/basics.ts";
import { callContext, sessionContext } from "../../../support/tool-context.ts";
import { run } from "./support.ts";

const sql = createSqlSource();
afterAll(() => sql.close!());
const tools = [...fileTools, ...(await sql.offer(sessionContext())).tools];

/** Runs `source` against the real file tools, which deny anything named secret. */
export async function inWorkspace(source: string, files: Record<string, string | Uint8Array> = {}) {
  const workspace = tempFolder(files);
  const session = sessionContext({ workspace });
  async function answer({ name, args }: { name: string; args: any }): Promise<Outcome> {
    if (args.path === "secret") return failure("Denied", "a rule denies it");
    const tool = tools.find((one) => toolName(one) === name)!;
    try {
      return { ok: true, value: await tool.run(args, callContext(session)) };
    } catch (error) {
      return { ok: false, error: describeError(error) };
    }
  }
  const outcome = await run(`import json, os\nfrom pathlib import Path\n${source}`, { functions: tools, answer });
  return { ...outcome, workspace, read: (path: string) => readFileSync(join(workspace, path), "utf8") };
}
