import { spawn } from "node:child_process";
import { once } from "node:events";
import { type Command, Option } from "commander";
import { builtFile } from "../../../core/host/paths.ts";
import { parseAmount, parseCount, parsePort } from "../flags.ts";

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
      const { namesTemporalServer } = await import("../../../core/host/temporal.ts");
      const env = { ...process.env };
      if (!namesTemporalServer(env))
        env.TEMPORAL_ADDRESS = (await (await import("../../stack/index.ts")).ensureStack(env)).temporalAddress;
      const args = [builtFile("worker/main.js"), JSON.stringify({ ...flags, taskQueue: flags.taskQueue || undefined })];
      // The channel closes if this process is killed, and the worker then stops too.
      const worker = spawn(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit", "ipc"] });
      for (const signal of ["SIGTERM", "SIGINT"] as const) process.on(signal, () => worker.kill(signal));
      const [code] = (await once(worker, "exit")) as [number | null];
      process.exitCode = code ?? 1;
    });
}
