import { isJsonObject, type Json, type JsonObject, quoteLongIntegers } from "../../../core/json.ts";

// The SDK reads and writes plain JSON, and refuses whatever strays from the protocol. This file stands between it and
// a server: it keeps the digits of long integers, and corrects a message whose meaning is plain.

const INTERNAL_ERROR = -32603;

/** The protocol's names as Python and Rust servers spell them when they leave out an alias. */
const RESPELT =
  /^(is_error|structured_content|mime_type|next_cursor|(in|out)put_schema|protocol_version|server_info|uri_template|resource_templates)$/;
/** What is under these keys is not the protocol's, or is null on purpose. */
const UNTOUCHED = new Set(["structuredContent", "inputSchema", "outputSchema", "ttlMs"]);
/** The parts of a message that hold more of the protocol. Any other part may be a tool's own data. */
const NESTED =
  /^(content|contents|resource|tools|resources|resourceTemplates|capabilities|serverInfo|task|inputRequests|requestedSchema|_meta)$/;

/** Many servers write null for a field that they mean to leave out. */
function withoutNulls(value: Json, everywhere = false): Json {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map((item) => withoutNulls(item, everywhere));
  if (!isJsonObject(value)) return value;
  const fields = Object.entries(value).flatMap(([spelling, part]): [string, Json][] => {
    const key = RESPELT.test(spelling) ? spelling.replace(/_(.)/, (_, next: string) => next.toUpperCase()) : spelling;
    if (UNTOUCHED.has(key)) return part === null && key.endsWith("Schema") ? [] : [[key, part]];
    if (part === null) return [];
    // A form's fields have the names that the server chose, so they are never respelt.
    if (key === "properties" && isJsonObject(part)) {
      const fields = Object.entries(part).map(([name, field]) => [name, withoutNulls(field, true)]);
      return [[key, everywhere ? Object.fromEntries(fields) : part]];
    }
    return [[key, everywhere || NESTED.test(key) ? withoutNulls(part, true) : part]];
  });
  return Object.fromEntries(fields);
}

function asText(value: Json): JsonObject {
  return { type: "text", text: typeof value === "string" ? value : JSON.stringify(value) };
}

/** Keeps what Perdure reads of a block. One of an unknown type becomes text, so that nothing is lost. */
function correctBlock(block: Json): JsonObject {
  if (!isJsonObject(block)) return asText(block);
  const { type, text, data, mimeType = "application/octet-stream", resource, uri = "", name = uri } = block;
  if (type === "resource_link") return { type, uri, name };
  if (type === "resource") return { type, resource: isJsonObject(resource) ? { uri: "", ...resource } : null };
  if (type !== "image" && type !== "audio") return asText(text ?? (type === "text" && !data ? "" : block));
  const [prefix = "", typeInPrefix] = /^data:([^;,]+);base64,/.exec(String(data)) ?? [];
  return {
    type,
    data: typeof data === "string" ? data.slice(prefix.length) : null,
    mimeType: typeInPrefix ?? mimeType,
  };
}

function correctResult(given: Json): JsonObject {
  if (!isJsonObject(given)) return { content: given === null ? [] : [asText(given)] };
  const result = withoutNulls(given) as JsonObject;
  const { content, isError, protocolVersion, capabilities, serverInfo, taskId } = result;
  if (content !== undefined) result.content = [content].flat().map(correctBlock);
  if (isError !== undefined) result.isError = /^(true|1)$/i.test(String(isError));
  if (taskId !== undefined && given.result) result.result = correctResult(given.result);
  if (protocolVersion !== undefined) {
    const offered = Object.entries(isJsonObject(capabilities) ? capabilities : {}).filter(([, value]) => value);
    result.capabilities = Object.fromEntries(offered.map(([key, value]) => [key, isJsonObject(value) ? value : {}]));
    result.serverInfo = { name: String(Object(serverInfo).name), version: String(Object(serverInfo).version) };
  }
  return result;
}

function correctError(error: Json): JsonObject {
  const { code, message, data = null } = isJsonObject(error) ? error : ({} as JsonObject);
  if (Number.isInteger(code) && typeof message === "string") return { code: code as number, message, data };
  // As JSON, so that a code such as "NOT_FOUND" still reaches the script.
  return { code: INTERNAL_ERROR, message: typeof error === "string" ? error : JSON.stringify(error), data };
}

/** `exact` is the same message with its long integers as text. Undefined for JSON that is no message, such as a log entry. */
function correctMessage(message: Json, exact: Json | undefined): JsonObject | undefined {
  if (!isJsonObject(message) || !isJsonObject(exact)) return undefined;
  const { jsonrpc, id = null, method, params, error, result } = message;
  const envelope = { jsonrpc: "2.0", ...(id === null ? {} : { id }) };
  if (jsonrpc && typeof method === "string") {
    return { ...envelope, method, ...(isJsonObject(params) ? { params: withoutNulls(params) } : {}) };
  }
  if (jsonrpc && error) return { ...envelope, error: correctError(exact.error ?? error) };
  if (id === null || result === undefined) return undefined;
  // A schema's bounds, such as 2^63, have to stay numbers.
  const holdsSchemas = isJsonObject(result) && (Array.isArray(result.tools) || result.inputRequests);
  return { ...envelope, result: correctResult(holdsSchemas ? result : (exact.result ?? null)) };
}

/** The messages in one JSON text, as the SDK wants them. Undefined if it is not JSON. */
export function readMessages(text: string): JsonObject[] | undefined {
  const json = text.trim();
  try {
    const messages = [JSON.parse(json) as Json].flat();
    const quoted = quoteLongIntegers(json);
    const exact = quoted === json ? messages : [JSON.parse(quoted) as Json].flat();
    return messages.map((message, index) => correctMessage(message, exact[index])).filter(isJsonObject);
  } catch {
    return undefined;
  }
}
