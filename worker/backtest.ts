// The process that a client starts for a backtest. It is sent records, and opens no store, server or tool.
import { scriptFunctions } from "../activities/engine/toolbox/script-functions.ts";
import type { SessionContext } from "../activities/engine/tool.ts";
import { backtestScript } from "../activities/engine/walk/backtest.ts";
import type { KnownTools } from "../activities/engine/walk/run-record.ts";
import { fileTools } from "../activities/tools/files/index.ts";
import { processTools } from "../activities/tools/processes/process-tools.ts";
import { shellTool } from "../activities/tools/processes/shell.ts";
import { createSqlSource } from "../activities/tools/sql/index.ts";
import { githubApi } from "../activities/tools/web/github.ts";
import { webFetch } from "../activities/tools/web/web-fetch.ts";
import { describeError } from "../core/errors.ts";
import { createLogger } from "../core/host/logger.ts";
import { settingsSchema } from "../core/settings/index.ts";
import { toolName } from "../core/tools.ts";
import type { BacktestReply, BacktestRequest } from "../sandbox/past-script.ts";
import { prepareEdit } from "../sandbox/edit.ts";
import { createSandbox } from "../sandbox/index.ts";

const sandbox = createSandbox();

/** The built-in tools, which tell a read from an effect by its arguments. */
async function builtInTools(workspace: string): Promise<KnownTools> {
  const places = { sessionId: "", rootId: "", workspace, home: workspace, folder: workspace, scratch: workspace };
  const context: SessionContext = {
    ...places,
    settings: settingsSchema.parse({}),
    env: {},
    rules: [],
    log: createLogger(),
  };
  const { tools: sql } = await createSqlSource().offer(context);
  const tools = [...scriptFunctions, ...fileTools, shellTool, ...processTools, webFetch, githubApi, ...sql];
  return { context, tools: new Map(tools.map((tool) => [toolName(tool), { tool, direct: undefined, nested: true }])) };
}

async function answer({ edit, past, workspace, imports }: BacktestRequest): Promise<BacktestReply> {
  const toolbox = await builtInTools(workspace);
  const [{ program }, ...slices] = past.journal;
  const calls = slices.flatMap(({ turns }) => turns.flatMap(({ asked }) => asked));
  const known = new Map([...toolbox.tools].map(([name, { tool }]) => [name, tool]));
  const prepared = await prepareEdit(sandbox, { program, calls, workspace, imports, known }, edit);
  if (!prepared.ok) return { error: prepared.error };
  return {
    found: await backtestScript({ sandbox, toolbox, signal: new AbortController().signal }, prepared.program, past),
  };
}

process.on("message", async (request: BacktestRequest): Promise<void> => {
  const reply = await answer(request).catch((error: unknown) => ({ error: describeError(error) }));
  if (process.connected) process.send?.(reply);
});
process.on("disconnect", () => void sandbox.close().finally(() => process.exit()));
