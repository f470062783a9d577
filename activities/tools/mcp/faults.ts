import {
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  type Transport,
} from "@modelcontextprotocol/client";
import { codeOf, messageOf, rootCause, UsageError } from "../../../core/errors.ts";
import { RefreshError } from "../../../core/host/mcp/oauth.ts";
import { endpointOf, type ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { hideSecrets } from "../../../core/host/mcp/secrets.ts";
import { quote } from "../../../core/host/sandboxes/shell.ts";
import { isUnattended } from "../../../core/settings/mcp.ts";
import { oneLine } from "../../../core/text.ts";
import { BAD_RESULT, ToolError, TransientError } from "../../engine/tool.ts";
import { STREAM_ENDED } from "./http.ts";
import { serverError } from "./results.ts";
import { ProcessTransport } from "./stdio.ts";

/** Network faults that come before a byte of the request is sent. */
const UNSENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;

export function statusOf(error: unknown): number | undefined {
  if (error instanceof SdkHttpError) return error.status;
  return error instanceof SseError ? error.code : undefined;
}

/** Whether a server of the 2025 revisions turned a request away because it no longer knows the session. */
export function lostSession(error: unknown, transport: Transport): boolean {
  const status = statusOf(error);
  return Boolean(transport.sessionId) && (status === 404 || (status === 400 && /session/i.test(messageOf(error))));
}

/** What went wrong, fit for the store: it holds none of the server's secrets. */
function explain(error: unknown, server: ResolvedServer, transport: Transport): string {
  const tidy = (text: string): string => oneLine(hideSecrets(server, text), 500).replace(/\.$/, "");
  if (transport instanceof ProcessTransport && transport.ending && codeOf(error) === SdkErrorCode.ConnectionClosed) {
    const lines = hideSecrets(server, transport.errorOutput).split("\n");
    const output = lines.filter((line) => line.trim() && !/^\s+at /.test(line)).slice(-8);
    return output.length > 0 ? `${transport.ending} after printing: ${tidy(output.join(" "))}` : transport.ending;
  }
  const status = statusOf(error);
  if (status) return tidy(`it answered HTTP ${status} ${error instanceof SdkHttpError ? (error.data.text ?? "") : ""}`);
  const cause = rootCause(error);
  return tidy(messageOf(cause) || String(codeOf(cause)));
}

function refusedCredentials(error: unknown, server: ResolvedServer): ToolError | undefined {
  const words = server.user === undefined ? [server.name] : [server.name, "--user", server.user];
  const quoted = (word: string): string => (/^[\w.@-]+$/.test(word) ? word : quote(word));
  const login = `run \`perdure mcp login ${words.map(quoted).join(" ")}\``;
  const canLogIn = server.url && !endpointOf(server).headers.authorization && !isUnattended(server);
  if (error instanceof InsufficientScopeError) {
    const scope = oneLine(error.requiredScope ?? "that it needs");
    const advice = canLogIn ? `To grant it, ${login}` : "Give its credentials that scope";
    return new ToolError(`The MCP server wants more rights: the scope ${scope}. ${advice}.`, 403);
  }
  if (statusOf(error) !== 401) return undefined;
  return !canLogIn
    ? new ToolError("The MCP server refused its credentials (HTTP 401). Correct them in its configuration.", 401)
    : new ToolError(`The MCP server wants a login (HTTP 401). Give it a token, or ${login}.`, 401);
}

/** Why no connection was made. No call was sent, so whatever may pass is safe to try again. */
export function startFault(error: unknown, server: ResolvedServer, transport: Transport): Error {
  if (error instanceof UsageError) return new ToolError(`The MCP server cannot start. ${error.message}`);
  const advice = server.url ? 'Check its "url", and that it is running' : "Check its command and settings";
  const message = `The MCP server did not start: ${explain(error, server, transport)}. ${advice}.`;
  return (
    refusedCredentials(error, server) ??
    new TransientError(message, { beforeEffect: true, retryAfterMs: waitOf(error) })
  );
}

/** Why a request failed: a refusal is a `ToolError`, and all else says whether the server may have acted. */
export function requestFault(error: unknown, server: ResolvedServer, transport: Transport): Error {
  if (error instanceof UsageError) return new ToolError(`The MCP server refused the request. ${error.message}`);
  if (error instanceof ProtocolError && error.data !== STREAM_ENDED) {
    return serverError(hideSecrets(server, error.message), error.code);
  }
  const reason = explain(error, server, transport);
  if (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult) {
    return new ToolError(
      `The MCP server answered, so it may have acted, but the answer is malformed: ${reason}.`,
      BAD_RESULT,
    );
  }
  const status = statusOf(error) ?? 0;
  const beforeEffect =
    status === 429 ||
    lostSession(error, transport) ||
    error instanceof RefreshError ||
    UNSENT.test(String(codeOf(rootCause(error))));
  const refusal = refusedCredentials(error, server);
  if (refusal) return refusal;
  if (!beforeEffect && status >= 400 && status < 500 && status !== 408) {
    return new ToolError(`The MCP server refused the request: ${reason}.`, status);
  }
  return new TransientError(`The MCP server failed: ${reason}.`, { beforeEffect, retryAfterMs: waitOf(error) });
}

function waitOf(error: unknown): number | undefined {
  return error instanceof SdkHttpError ? (error.data.retryAfterMs as number | undefined) : undefined;
}
