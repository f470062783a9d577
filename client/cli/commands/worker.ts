import { once } from "node:events";
import { type Command, Option } from "commander";
import { openInstallation, parseAmount, parseCount, parsePort } from "../flags.ts";

export function registerWorkerCommand(program: Command): void {
  program
    .command("worker")
    .description("run a worker in the foreground, for systemd or Kubernetes")
    .addOption(new Option("--task-queue <name>", "the queue to serve (default: this home's)").env("PERDURE_TASK_QUEUE"))
    .option("--concurrency <n>", "how many activities run at once (default 2000)", parseCount)
    .option("--drain-seconds <n>", "how long SIGTERM waits for calls in flight (default 5)", parseAmount)
    .option("--port <n>", "serve /health and /metrics here; 0 picks a port", parsePort)
    .option("--host <address>", "the address for --port (default 127.0.0.1)")
    .action(async (flags: { taskQueue?: string }) => {
      const worker = await (
        await openInstallation()
      ).spawnWorker({ ...flags, taskQueue: flags.taskQueue || undefined });
      for (const signal of ["SIGTERM", "SIGINT"] as const) process.on(signal, () => worker.kill(signal));
      const [code] = (await once(worker, "exit")) as [number | null];
      process.exitCode = code ?? 1;
    });
}
