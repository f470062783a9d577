import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Command } from "commander";
import { builtFile } from "../../../core/host/paths.ts";

export function registerWorkerCommand(program: Command): void {
  program
    .command("worker")
    .description("run a worker in the foreground")
    .option("--task-queue <name>", "the queue to serve (default: this home's)")
    .action(async ({ taskQueue = process.env.PERDURE_TASK_QUEUE }: { taskQueue?: string }) => {
      const { namesTemporalServer } = await import("../../../core/host/temporal.ts");
      const env = { ...process.env };
      if (!namesTemporalServer(env))
        env.TEMPORAL_ADDRESS = (await (await import("../../stack/index.ts")).ensureStack(env)).temporalAddress;
      const worker = spawn(process.execPath, [builtFile("worker/main.js"), ...(taskQueue ? [taskQueue] : [])], {
        env,
        stdio: [0, 1, 2, "ipc"],
      });
      for (const signal of ["SIGTERM", "SIGINT"] as const) process.on(signal, () => worker.kill(signal));
      const [code] = (await once(worker, "exit")) as [number | null];
      process.exitCode = code ?? 1;
    });
}
