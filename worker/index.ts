// `import … from "perdure/worker"`: a worker inside the user's program, so that tools can be closures.
import { z } from "zod";
import { offererOf } from "../activities/tools/extensions/offer.ts";
import { Perdure } from "../client/client.ts";
import { openBackend } from "../client/sessions/backend.ts";
import { ensureStack } from "../client/stack/index.ts";
import type { ToolDefinition } from "../core/define-tool.ts";
import { UsageError } from "../core/errors.ts";
import type { Register } from "../core/extension.ts";
import { runRegister } from "../core/host/extensions/register.ts";
import { createLogger } from "../core/host/logger.ts";
import type { Environment } from "../core/host/paths.ts";
import { namesTemporalServer, withStackAddress } from "../core/host/temporal.ts";
import { checkOptions } from "../core/options.ts";
import { queuesOfProgram } from "./queues.ts";

export interface WorkerOptions {
  /** Workers with one name and one store share their sessions, so a program's next start takes up the unfinished ones. */
  name: string;
  /** Where its new sessions run. Default: the queue that the store keeps for `name`. */
  taskQueue?: string;
  tools?: ToolDefinition[];
  /** Adds hooks, commands and instructions, as an extension's `register` does. */
  register?: Register;
  /** Default: `process.env`. */
  env?: Environment;
}

const OPTIONS = {
  name: z.unknown(),
  taskQueue: z.string().min(1),
  tools: z.array(z.unknown()),
  register: z.function(),
  env: z.unknown(),
};

export interface EmbeddedWorker extends AsyncDisposable {
  /** Its new sessions run on this worker. */
  readonly client: Perdure;
  readonly taskQueue: string;
  /** Gives running calls a few seconds, then stops the worker and closes `client`. Unfinished sessions wait. */
  close(): Promise<void>;
}

/** Resolves once the worker polls. It keeps the program alive until it is closed. */
export async function startWorker(options: WorkerOptions): Promise<EmbeddedWorker> {
  const { name, tools = [], register, env = process.env } = checkOptions(OPTIONS, options ?? {});
  if (typeof name !== "string" || !/^[\w.-]{1,64}$/.test(name)) {
    throw new UsageError(
      'Give the worker a name of up to 64 letters, digits, dots, dashes and underscores: { name: "billing" }.',
    );
  }
  const registration = await runRegister((api) => {
    for (const tool of tools) api.addTool(tool);
    return register?.(api);
  });
  const sources = [{ offer: offererOf(`program:${name}`, registration) }];
  const { current, earlier } = await queuesOfProgram(env, name);
  const { taskQueue = current } = options;
  const [{ serveQueue }, stack] = await Promise.all([
    import("./serve.ts"),
    namesTemporalServer(env) ? undefined : ensureStack(env),
  ]);

  // `env` is this worker's own, so none of it is sealed with sessions.
  const client = new Perdure(await openBackend({ env, taskQueue }, env));
  const log = createLogger(env.PERDURE_LOG_LEVEL || "warn");
  const workerEnv = withStackAddress(env, stack?.temporalAddress);
  const worker = await serveQueue({ env: workerEnv, taskQueue, otherQueues: earlier, log, sources }).catch(
    async (error: unknown) => {
      await client.close();
      throw error;
    },
  );
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= worker.stop().finally(() => client.close()));
  return { client, taskQueue, close, [Symbol.asyncDispose]: close };
}
