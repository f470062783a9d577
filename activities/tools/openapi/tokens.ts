// OAuth's client-credentials grant. Tokens live only in a worker's memory.
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { hideInLogs } from "../../../core/host/logger.ts";
import { hashOf } from "../../../core/host/store/records.ts";
import { oneLine } from "../../../core/text.ts";
import type { ApiSettings } from "../../../core/settings/openapi.ts";
import { type SessionContext, ToolError, TransientError } from "../../engine/tool.ts";
import type { HttpResponse } from "../web/exchange.ts";
import { buildRequest, parseUrl } from "../web/request.ts";
import { send } from "../web/send.ts";
import { waitOf } from "./refusals.ts";
import { looseValueOf } from "./result.ts";
import { percentEncode } from "./styles.ts";

export type Grant = NonNullable<ApiSettings["oauth"]> & { token_url: string };

const TIMEOUT_MS = 30_000;
const MAX_BYTES = 1_000_000;
/** A token is renewed after this share of its life. */
const USED_SHARE = 0.9;

const granted = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().positive().catch(3600) });
const refused = z.object({ error: z.string(), error_description: z.string().catch("") });

interface Token {
  value: string;
  renewAt: number;
}

export class Tokens {
  /** By all that went into the grant, so that two credentials never share one. */
  readonly #known = new LRUCache<string, Promise<Token>>({ max: 10_000 });

  /** `rejected` is a token that the API has just refused. Calls that ask together share one request. */
  async get(grant: Grant, session: SessionContext, rejected?: string): Promise<string> {
    const key = hashOf(JSON.stringify([session.user ?? null, grant]));
    const known = this.#known.get(key);
    const token = await known;
    if (token && token.value !== rejected && Date.now() < token.renewAt) return token.value;
    if (this.#known.get(key) === known || !this.#known.has(key)) {
      const asked = requestToken(grant, session);
      this.#known.set(key, asked);
      asked.catch(() => this.#known.get(key) === asked && this.#known.delete(key));
    }
    return (await this.#known.get(key)!).value;
  }
}

async function requestToken(grant: Grant, session: SessionContext): Promise<Token> {
  const { client_id, client_secret, scope, audience } = grant;
  const url = parseUrl(grant.token_url);
  const fields = { grant_type: "client_credentials", ...(scope && { scope }), ...(audience && { audience }) };
  const post = (form: Record<string, string>, extra: Record<string, string> = {}): Promise<HttpResponse> => {
    const headers = { accept: "application/json", "content-type": "application/x-www-form-urlencoded", ...extra };
    const request = buildRequest(url, { method: "POST", headers, body: String(new URLSearchParams(form)) });
    const options = { tool: "oauth", maxBytes: MAX_BYTES, timeoutMs: TIMEOUT_MS, configuredOrigin: url.origin };
    // Other calls wait for this token too, so no one call's cancel ends the request.
    const caller = { ...session, signal: new AbortController().signal };
    return send(request, caller, { ...options, staysAtOrigin: true }).catch((error: unknown) => {
      const message = `No token came from ${url.host}. ${messageOf(error)}`;
      throw error instanceof TransientError
        ? new TransientError(message, { beforeEffect: true })
        : new ToolError(message, "NO_TOKEN");
    });
  };

  const basic = btoa(`${percentEncode(client_id)}:${percentEncode(client_secret)}`);
  let response = await post(fields, { authorization: `Basic ${basic}` });
  // The standard has every server take the header, but some take the secret only in the form.
  if ([400, 401, 403].includes(response.status)) response = await post({ ...fields, client_id, client_secret });
  const body = looseValueOf(response);
  const token = granted.safeParse(body).data;
  if (token && response.status < 300) {
    hideInLogs([token.access_token]);
    return { value: token.access_token, renewAt: Date.now() + token.expires_in * 1000 * USED_SHARE };
  }
  const why = Object.values(refused.safeParse(body).data ?? {})
    .join(" ")
    .replaceAll(basic, "")
    .replaceAll(client_secret, "");
  const message = `${url.host} gave no token (${oneLine(`status ${response.status} ${why}`, 300)}).`;
  const retryAfterMs = waitOf(response);
  if (retryAfterMs || response.status >= 500) throw new TransientError(message, { beforeEffect: true, retryAfterMs });
  throw new ToolError(`${message} The user must check the API's "oauth" settings.`, "NO_TOKEN");
}
