import { proxyFor } from "../../../core/host/network/proxy.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { allowsPrivateAddress, trustsHost } from "../../../core/policy/hosts.ts";
import { createPolicyContext, type Decision, decide, type PolicyContext } from "../../../core/policy/index.ts";
import { OutcomeUnknown, type SessionContext, ToolError, TransientError } from "../../engine/tool.ts";
import { isPrivateAddress } from "./address.ts";
import { exchange, explainFault, type HttpRequest, type HttpResponse, isRedirect } from "./exchange.ts";
import { isOwnPort } from "./own-port.ts";
import { inspectRequest, isSafe, parseUrl } from "./request.ts";

const MAX_REDIRECTS = 10;
/** Any other header could be a credential, so it stays with the origin that it was meant for. */
const HARMLESS_HEADER = /^(accept(-language|-encoding)?|user-agent|content-type|range)$/;

interface SendOptions {
  /** The name that rules know the tool by. */
  tool: string;
  maxBytes: number;
  /** For all redirects and the body together. */
  timeoutMs: number;
  /** A server that the user configured, which may be on a private network with no rule. */
  configuredOrigin?: string;
  /** No redirect to another origin is followed, whatever policy allows. */
  staysAtOrigin?: boolean;
}

export interface Sent extends HttpResponse {
  /** The status of each redirect that led to it. */
  redirects: number[];
}

/** Sends a request that policy has let through, and follows the redirects that it permits. */
export async function send(
  first: HttpRequest,
  call: SessionContext & { signal: AbortSignal },
  options: SendOptions,
): Promise<Sent> {
  const { tool, maxBytes, timeoutMs, configuredOrigin } = options;
  const policy = policyContextOf(call);
  const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
  const signal = AbortSignal.any([call.signal, timeout]);
  let mayHaveActed = false;
  const onConnect = (): void => void (mayHaveActed = !isSafe(first.method));

  let request = first;
  const redirects: number[] = [];
  for (;;) {
    const { url } = request;
    const refusal = (address: string): string | undefined =>
      !isPrivateAddress(address) || allowsPrivateAddress(tool, url.host, address, policy)
        ? undefined
        : `${url.host} is at a private or loopback address (${address}). To reach it, the user must add ${tool}(${url.host}) to policy.allow.`;
    const isTrusted =
      url.origin === configuredOrigin || trustsHost(tool, url.host, policy) || (await isOwnPort(url, call));
    const byName = proxyFor(url, call.env) && !isTrusted ? `${tool}(${url.host})` : undefined;

    let response: HttpResponse;
    try {
      response = await exchange(request, {
        env: call.env,
        maxBytes,
        signal,
        onConnect,
        ...(!isTrusted && { refusal }),
      });
    } catch (error) {
      call.signal.throwIfAborted();
      if (!timeout.aborted) throw afterEffect(explainFault(error, url, mayHaveActed, byName), mayHaveActed);
      const message = `${url.host} did not finish answering within the timeout of ${timeoutMs / 1000} s.`;
      throw mayHaveActed ? new TransientError(message, { beforeEffect: false }) : new ToolError(message, "ETIMEDOUT");
    }
    if (!isRedirect(response.status, response.headers)) return { ...response, redirects };

    try {
      if (redirects.push(response.status) > MAX_REDIRECTS)
        throw new ToolError(`${first.url.host} redirects more than ${MAX_REDIRECTS} times.`);
      request = redirected(request, response);
      if (options.staysAtOrigin && request.url.origin !== first.url.origin)
        throw new ToolError(
          `${first.url.host} redirects to another origin, ${request.url.origin}.`,
          "REDIRECT_REFUSED",
        );
      checkRedirect(first, request, tool, policy);
    } catch (error) {
      throw afterEffect(error as Error, mayHaveActed);
    }
  }
}

/** A refused redirect must not read as if nothing had been sent. */
function afterEffect(error: Error, mayHaveActed: boolean): Error {
  if (!mayHaveActed || !(error instanceof ToolError)) return error;
  const message = `The request was sent and answered with a redirect, which failed. ${error.message}`;
  return new OutcomeUnknown(message, error.code);
}

function redirected(request: HttpRequest, { status, headers: { location = "" } }: HttpResponse): HttpRequest {
  // Headers are read as Latin-1, but servers write locations in UTF-8.
  const url = parseUrl(Buffer.from(location, "latin1").toString(), request.url.href);
  url.username = url.password = "";
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const kept = Object.entries(request.headers).filter(
    ([name]) =>
      (url.origin === request.url.origin || HARMLESS_HEADER.test(name)) && !(becomesGet && name.startsWith("content-")),
  );
  return { ...request, url, headers: Object.fromEntries(kept), ...(becomesGet && { method: "GET", body: undefined }) };
}

function checkRedirect(first: HttpRequest, next: HttpRequest, name: string, policy: PolicyContext): void {
  if (next.url.host === first.url.host) return;
  const judge = ({ url, method }: HttpRequest, context: PolicyContext): Decision =>
    decide({ name, ...inspectRequest(url, method) }, context);
  // A person's approval covers reading where the request leads, as in a browser. A rule covers only the hosts it names.
  const approved = isSafe(next.method) && judge(first, policy).verdict === "ask";
  const decision = judge(
    next,
    approved ? createPolicyContext({ ...policy, rules: [...(policy.rules ?? []), name] }) : policy,
  );
  if (decision.verdict === "allow") return;
  const why = decision.verdict === "deny" ? decision.reason : "That host needs approval: request that URL directly.";
  throw new ToolError(`${first.url.host} redirects to ${next.url.href}. ${why}`, "REDIRECT_REFUSED");
}
