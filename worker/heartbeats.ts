import type { NativeConnectionOptions } from "@temporalio/worker";
import type { Environment } from "../core/host/paths.ts";
import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from "../core/protocol.ts";

const CLOUD_HOST = /\.(tmprl\.cloud|api\.temporal\.io)\.?(:\d+)?$/i;
const CLOUD_TIMEOUT_MS = 150_000;

/**
 * How long Temporal waits for a silent activity before it tries again, and so how soon work goes on after a kill.
 * Temporal Cloud bills every heartbeat, so there the wait is long and the heartbeats are few.
 */
export function heartbeatTimeoutFor({ address, tls }: NativeConnectionOptions, env: Environment): number {
  // A private endpoint has an address of its own, and names Temporal Cloud only for TLS.
  const hosts = [address, typeof tls === "object" ? tls?.serverNameOverride : undefined];
  const isCloud = hosts.some((host) => CLOUD_HOST.test(host ?? ""));
  return Number(env.PERDURE_TEST_HEARTBEAT_TIMEOUT_MS) || (isCloud ? CLOUD_TIMEOUT_MS : DEFAULT_HEARTBEAT_TIMEOUT_MS);
}
