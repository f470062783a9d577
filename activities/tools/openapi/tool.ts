import type { Json, JsonObject } from "../../../core/json.ts";
import { redactKnown } from "../../../core/redact.ts";
import { type Effect, type Recovery, toolName } from "../../../core/tools.ts";
import type { Conduct } from "../../engine/conduct.ts";
import {
  BAD_RESULT,
  type CallContext,
  type CallLimits,
  type Inspection,
  OutcomeUnknown,
  type Tool,
  ToolError,
  TransientError,
} from "../../engine/tool.ts";
import { abridge } from "../../engine/calls/describe.ts";
import { isSafe, previewRequest } from "../web/request.ts";
import { send, type Sent } from "../web/send.ts";
import { type Connection, credentialsOf } from "./connection.ts";
import { withCredentials, withoutSecrets } from "./credentials.ts";
import type { Operation } from "./operations.ts";
import { followsEffect, refusalOf } from "./refusals.ts";
import { requestOf } from "./request.ts";
import { looseValueOf, valueOf } from "./result.ts";

const MAX_MEGABYTES = 40;
/** With these, a server says nothing of what an earlier attempt with the same key did. 409 means that it still runs. */
const SILENT_ON_KEY = [401, 403, 409];

/** One operation in one session. It is a class because a session can have thousands. */
export class OperationTool implements Tool {
  readonly path: string[];
  readonly source: string;
  readonly description: string;
  readonly input: JsonObject;
  readonly output: JsonObject | undefined;
  readonly effects: Effect[];
  readonly recovery: Recovery;
  /** The request is timed, so that waiting for a token does not count. */
  readonly timeoutMs = 0;
  readonly attempts = 3;
  readonly exposure = "nested";
  readonly #operation: Operation;
  readonly #connection: Connection;
  readonly #base: URL;

  constructor(operation: Operation, connection: Connection, base: URL) {
    this.#operation = operation;
    this.#connection = connection;
    this.#base = base;
    const isRead = isSafe(operation.method);
    this.path = ["api", connection.name, operation.name];
    this.source = `openapi:${connection.name}`;
    this.description = operation.description;
    this.input = operation.input;
    this.output = operation.output;
    // Reading from a host that only the document vouches for asks, as `web_fetch` does.
    this.effects = !isRead ? ["network", "write"] : this.#isTrusted ? ["read"] : ["network"];
    // A key belongs to one call. So a retry finishes the same effect, but a new call would make another.
    this.recovery = isRead ? "repeat" : operation.idempotency ? "reconcile" : "unknown";
  }

  get #isTrusted(): boolean {
    return this.#base.origin === this.#connection.trustedOrigin;
  }

  get revision(): string {
    const { method, path, parameters, body } = this.#operation;
    const places = parameters.map((each) => [each.key, each.in, each.style, each.explode]);
    return JSON.stringify([this.#connection.revision, this.#shown(this.#base), method, path, places, body?.type]);
  }

  get limits(): CallLimits {
    const { base, settings } = this.#connection;
    return { scope: `api ${this.#shown(base)}`, concurrency: settings.concurrency, rateLimit: settings.rate_limit };
  }

  inspect(args: JsonObject): Inspection {
    // Arguments that make no request are refused before anyone is asked.
    requestOf(this.#operation, this.#base, args, "");
    return { subjects: [{ kind: "host", host: this.#base.host }] };
  }

  conduct(): Conduct {
    return { kind: isSafe(this.#operation.method) ? "remote-read" : "harmful", host: this.#base.host };
  }

  preview(args: JsonObject): string {
    const { method, idempotency, body: format } = this.#operation;
    const { url, headers, body } = requestOf(this.#operation, this.#base, args, "");
    const unshown = ["accept", "authorization", "user-agent", idempotency?.header.toLowerCase()];
    const shown = Object.fromEntries(Object.entries(headers).filter(([name]) => !unshown.includes(name)));
    const isBinary = body !== undefined && (format?.kind === "multipart" || typeof body !== "string");
    return previewRequest(this.#shown(url), {
      method,
      headers: shown,
      body: isBinary ? abridge(args.body!, 20_000) : body,
    });
  }

  async run(args: JsonObject, call: CallContext): Promise<Json> {
    if (call.recovering && this.recovery === "unknown")
      throw new OutcomeUnknown("It was interrupted, and the document no longer says that it is safe to repeat.");
    const secrets = [...this.#connection.secrets];
    try {
      return this.#valueOf(await this.#send(args, call, secrets), secrets);
    } catch (error) {
      if (!(error instanceof ToolError || error instanceof TransientError)) throw error;
      error.message = redactKnown(error.message, secrets);
      if (!call.recovering || !this.#operation.idempotency || !(error instanceof ToolError)) throw error;
      const isAnswer = typeof error.code === "number" ? !SILENT_ON_KEY.includes(error.code) : error.code === BAD_RESULT;
      throw isAnswer ? error : new TransientError(error.message);
    }
  }

  /** Adds the tokens that it uses to `secrets`. */
  async #send(args: JsonObject, call: CallContext, secrets: string[]): Promise<Sent> {
    const connection = this.#connection;
    const request = requestOf(this.#operation, this.#base, args, call.callId);
    const options = {
      tool: toolName(this),
      maxBytes: MAX_MEGABYTES * 2 ** 20,
      timeoutMs: connection.settings.timeout_seconds * 1000,
      configuredOrigin: connection.trustedOrigin,
    };
    if (!this.#isTrusted) return send(request, call, options);
    const key = this.#operation.idempotency?.header.toLowerCase();
    for (let rejected: string | undefined; ;) {
      const { token, ...credentials } = await credentialsOf(connection, call, rejected);
      if (token) secrets.push(token);
      const signed = withCredentials(request, credentials);
      if (key) signed.headers[key] = request.headers[key]!;
      const response = await send(signed, call, options);
      if (response.status !== 401 || !token || rejected || followsEffect(this.#operation, response)) return response;
      rejected = token;
    }
  }

  #valueOf(response: Sent, secrets: string[]): Json {
    const operation = this.#operation;
    if (response.status >= 300) throw refusalOf(operation, response, withoutSecrets(looseValueOf(response), secrets));
    // HTTP has a client go on with a GET, whose answer would pass for the result of an effect that never happened.
    if (operation.method === "POST" && response.redirects.includes(301)) {
      const message = `POST ${operation.path} has moved to ${response.url}. The user must correct "base_url" or the document.`;
      throw new ToolError(message, BAD_RESULT);
    }
    if (response.truncated)
      throw new ToolError(`The answer is larger than ${MAX_MEGABYTES} MB. Ask for less at a time.`, BAD_RESULT);
    return withoutSecrets(
      valueOf(response, operation.result, (text) => redactKnown(text, secrets)),
      secrets,
    );
  }

  #shown({ origin, pathname, search }: URL): string {
    return redactKnown(origin + pathname + search, this.#connection.secrets);
  }
}
