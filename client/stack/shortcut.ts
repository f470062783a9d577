import { randomUUID } from "node:crypto";
import { request } from "node:http";

interface SignalWithStart {
  workflowType: string;
  workflowId: string;
  taskQueue: string;
  taskTimeoutMs: number;
  summary: string | undefined;
  signal: string;
  argument: number | undefined;
}

const TIMEOUT_MS = 10_000;

/**
 * Signals through the local server's HTTP API, because loading Temporal's gRPC client takes longer than all the rest of a
 * short command. False on any fault: the gRPC client then does it, with its retries and its errors.
 */
export function signalOverHttp(apiUrl: string, namespace: string, call: SignalWithStart): Promise<boolean> {
  const url = `${apiUrl}/api/v1/namespaces/${encodeURIComponent(namespace)}/workflows/${call.workflowId}/signal-with-start/${call.signal}`;
  const body = JSON.stringify({
    requestId: randomUUID(),
    identity: "perdure",
    workflowType: { name: call.workflowType },
    taskQueue: { name: call.taskQueue },
    workflowTaskTimeout: `${call.taskTimeoutMs / 1000}s`,
    signalInput: call.argument === undefined ? undefined : [call.argument],
    userMetadata: call.summary ? { summary: call.summary } : undefined,
  });
  return new Promise((resolve): void => {
    const options = {
      method: "POST",
      headers: { "content-type": "application/json" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    request(url, options, (response) => resolve(response.resume().statusCode === 200))
      .on("error", () => resolve(false))
      .end(body);
  });
}
