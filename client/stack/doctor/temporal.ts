import { codeOf, messageOf } from "../../../core/errors.ts";
import type { Environment } from "../../../core/host/paths.ts";
import { temporalConfig } from "../../../core/host/temporal.ts";
import { oneLine } from "../../../core/text.ts";
import { isListening } from "../ports.ts";
import { error, type Finding, ok } from "./finding.ts";

const DEADLINE_MS = 15_000;

/** By gRPC status: NOT_FOUND, PERMISSION_DENIED and UNAUTHENTICATED. */
const FIXES = new Map<unknown, string>([
  [5, "Create that namespace, or correct TEMPORAL_NAMESPACE."],
  [7, "Check TEMPORAL_API_KEY or the client certificate, and that it may use TEMPORAL_NAMESPACE."],
  [16, "Check TEMPORAL_API_KEY: it may be wrong or expired."],
]);
const TLS_FIX = "Check the TEMPORAL_TLS* variables. TEMPORAL_API_KEY turns TLS on, so unset it if the server has none.";

/** Asks the server that the environment names about the namespace, which takes the same credentials as real work. */
export async function checkNamedServer(env: Environment): Promise<Finding> {
  const config = await temporalConfig(env).catch(messageOf);
  if (typeof config === "string") return error(config, "Correct or unset TEMPORAL_PROFILE and TEMPORAL_CONFIG_FILE.");
  const { connectionOptions, namespace } = config;
  const { address = "localhost:7233" } = connectionOptions;
  if (!(await isListening(address))) {
    return error(`Nothing answers at ${address}.`, "Start that server, or unset TEMPORAL_ADDRESS to use a local one.");
  }

  const { Connection } = await import("@temporalio/client");
  // No interceptors, so that a failure is reported rather than retried.
  const connection = Connection.lazy({ ...connectionOptions, interceptors: [] });
  try {
    const ask = (): Promise<unknown> => connection.workflowService.describeNamespace({ namespace });
    await connection.withDeadline(Date.now() + DEADLINE_MS, ask);
    return ok(`${address}, namespace ${namespace}`);
  } catch (failure) {
    const detail = `The namespace ${namespace} at ${address} cannot be used: ${oneLine(messageOf(failure), 300)}`;
    return error(detail, FIXES.get(codeOf(failure)) ?? TLS_FIX);
  } finally {
    await connection.close();
  }
}
