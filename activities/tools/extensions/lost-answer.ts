import { describeError } from "../../../core/errors.ts";

/** How Node, undici, axios and database drivers name or word a connection that broke or a wait that was given up. */
const CODES =
  /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|\w+_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH)|HPE_\w+|ERR_HTTP2_(STREAM|SESSION)_\w+|ERR_STREAM_PREMATURE_CLOSE|PROTOCOL_CONNECTION_LOST)$/;
const NAMES = /^(TimeoutError|AbortError)$/;
const MESSAGES = /^(Connection terminated|Query read timeout|stream has been aborted)/;

const MAX_CAUSES = 10;

/** If `error`, or a cause of it, says that a request may have been sent and its answer never came, this gives its words. */
export function lostAnswer(error: unknown): string | undefined {
  for (let cause = error, depth = 0; cause && depth < MAX_CAUSES; cause = Object(cause).cause, depth++) {
    const { name, message, code } = describeError(cause);
    const neverConnected = Object(cause).syscall === "connect" || code === "UND_ERR_CONNECT_TIMEOUT";
    if (!neverConnected && (CODES.test(String(code)) || NAMES.test(name) || MESSAGES.test(message))) return message;
  }
  return undefined;
}
