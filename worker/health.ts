import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, UsageError } from "../core/errors.ts";
import type { Logger } from "../core/host/logger.ts";
import type { RunningWorker } from "./serve.ts";

interface Health {
  /** Where Temporal's runtime is to serve its metrics, which `/metrics` passes on. */
  metricsAddress: string;
  watch(worker: RunningWorker): void;
}

async function listen(server: Server, host: string, port: number): Promise<number> {
  await once(server.listen(port, host), "listening");
  return (server.address() as AddressInfo).port;
}

/** `GET /health` is 200 while the worker polls and reaches Temporal and the store. `GET /metrics` is for Prometheus. */
export async function serveHealth(host: string, port: number, log: Logger): Promise<Health> {
  const probe = createServer();
  const metricsAddress = `127.0.0.1:${await listen(probe, "127.0.0.1", 0)}`;
  await new Promise((resolve) => probe.close(resolve));
  let worker: RunningWorker | undefined;

  const answer = async (path: string | undefined): Promise<[status: number, body: string]> => {
    if (path === "/metrics")
      return [200, (await (await fetch(`http://${metricsAddress}/metrics`)).text()) + processMetrics()];
    if (path !== "/health") return [404, "Try /health or /metrics.\n"];
    const problem = worker ? await worker.problem() : "starting";
    return problem ? [503, `${problem}\n`] : [200, "ok\n"];
  };
  const server = createServer(async (request, response): Promise<void> => {
    const [status, body] = await answer(request.url?.split("?")[0]).catch((): [number, string] => [503, "starting\n"]);
    response.writeHead(status, { "content-type": "text/plain; version=0.0.4" }).end(body);
  });
  const bound = await listen(server, host, port).catch((error: unknown) => {
    throw new UsageError(`Cannot listen on ${host}:${port}: ${messageOf(error)}. Choose another --port.`);
  });
  log.info({ host, port: bound }, "Serving /health and /metrics");
  return { metricsAddress, watch: (running) => void (worker = running) };
}

function processMetrics(): string {
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  return [
    `# TYPE process_resident_memory_bytes gauge\nprocess_resident_memory_bytes ${rss}\n`,
    `# TYPE nodejs_heap_size_used_bytes gauge\nnodejs_heap_size_used_bytes ${heapUsed}\n`,
    `# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total ${(user + system) / 1e6}\n`,
  ].join("");
}
