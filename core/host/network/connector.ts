import type { LookupAddress } from "node:dns";
import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP, isIPv6, type LookupFunction, type Socket } from "node:net";
import { promisify } from "node:util";
import { buildConnector } from "undici";
import { codeOf, messageOf } from "../../errors.ts";
import type { Environment } from "../paths.ts";
import { basicAuthOf } from "./basic-auth.ts";
import { hostNameOf, portOf, proxyFor } from "./proxy.ts";

const TUNNEL_TIMEOUT_MS = 30_000;
const KEEP_ALIVE_MS = 60_000;

/**
 * Connects directly, or through a tunnel of the proxy that `env` names. With `lookup`, only the addresses that it gives
 * are connected to: the proxy is told one of them, and not the name.
 */
export function connectorFor(env: Environment, lookup?: LookupFunction): buildConnector.connector {
  const connect = promisify(buildConnector({ lookup })) as (options: buildConnector.Options) => Promise<Socket>;
  async function open(options: buildConnector.Options): Promise<Socket> {
    const url = new URL(`${options.protocol}//${options.host}`);
    const proxy = proxyFor(url, env);
    if (!proxy) return connect(options);
    const name = hostNameOf(url);
    const target = lookup && !isIP(name) ? await addressOf(name, lookup) : name;
    const socket = await tunnel(proxy, `${isIPv6(target) ? `[${target}]` : target}:${portOf(url)}`);
    return url.protocol === "https:" ? connect({ ...options, httpSocket: socket }) : socket;
  }
  return (options, callback) =>
    void open(options).then(
      (socket) => callback(null, socket),
      (error: Error) => callback(error, null),
    );
}

/** IPv4 if there is a choice, since the proxy may have no route for IPv6. */
async function addressOf(name: string, lookup: LookupFunction): Promise<string> {
  const found = (await promisify(lookup)(name, { all: true })) as LookupAddress[];
  return (found.find(({ family }) => family === 4) ?? found[0]!).address;
}

async function tunnel(proxy: URL, target: string): Promise<Socket> {
  const headers: Record<string, string> = { host: target };
  const credentials = basicAuthOf(proxy);
  if (credentials) headers["proxy-authorization"] = credentials;
  const fault = (problem: string, code: string): Error =>
    Object.assign(new Error(`the proxy at ${proxy.host} ${problem}`), { code });
  // Without a server name, the proxy's certificate would be checked against the host header.
  const servername = isIP(hostNameOf(proxy)) ? "" : proxy.hostname;
  const options = { method: "CONNECT", path: target, headers, servername, agent: false, timeout: TUNNEL_TIMEOUT_MS };
  const request = (proxy.protocol === "https:" ? httpsRequest : httpRequest)(proxy.origin, options);
  request.on("timeout", () => request.destroy(new Error(`silent for ${TUNNEL_TIMEOUT_MS / 1000} s`))).end();
  const [{ statusCode = 0 }, socket] = (await once(request, "connect").catch((error: unknown) => {
    throw fault(`did not answer: ${messageOf(error) || codeOf(error)}`, "PROXY_FAILED");
  })) as [IncomingMessage, Socket];
  socket.setTimeout(0).on("error", () => {});
  if (statusCode === 200) return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  socket.destroy();
  throw fault(`answered ${statusCode} for ${target}`, statusCode < 500 ? "PROXY_REFUSED" : "PROXY_FAILED");
}
