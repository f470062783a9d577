import { BlockList, isIP } from "node:net";
import { UsageError } from "../../errors.ts";
import type { Environment } from "../paths.ts";

const THIS_MACHINE = "localhost,127.0.0.0/8,0.0.0.0,::1";

/** The variables that choose a proxy, in the order that they count. */
const VARIABLES = {
  https: ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"],
  http: ["http_proxy", "HTTP_PROXY"],
  bypass: ["no_proxy", "NO_PROXY"],
};

/** An IPv6 address loses its brackets. */
export function hostNameOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): string {
  return url.port || (url.protocol === "https:" ? "443" : "80");
}

/** The part of `env` that decides the way to a host. Empty when no proxy is named. */
export function proxySettings(env: Environment): Environment {
  if (!VARIABLES.https.some((name) => env[name]?.trim())) return {};
  return Object.fromEntries([...VARIABLES.https, ...VARIABLES.bypass].map((name) => [name, env[name]]));
}

/** The proxy for a request to `url`, or undefined for a direct connection. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const variable = VARIABLES[url.protocol === "https:" ? "https" : "http"].find((name) => env[name]?.trim());
  if (!variable) return undefined;
  const bypass = [THIS_MACHINE, ...VARIABLES.bypass.map((name) => env[name] ?? "")].join().toLowerCase();
  if (bypass.split(/[\s,]+/).some((entry) => entry && covers(entry, url))) return undefined;
  const value = env[variable]?.trim() ?? "";
  const address = value.includes("://") ? value : `http://${value}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  // The value may hold a password, so it is not shown.
  throw new UsageError(`${variable} is not an http:// or https:// address. Correct it, or add the host to NO_PROXY`);
}

/** An entry of NO_PROXY is `*`, a name with its subdomains, an address or a range. All but a range may have a port. */
function covers(entry: string, url: URL): boolean {
  const [, place = entry, port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== portOf(url)) return false;
  const host = hostNameOf(url).replace(/\.$/, "");
  if (place === "*") return true;
  if (isIP(host)) return isInRange(host, place);
  const domain = place.replace(/^\*?\.|\.$/g, "");
  return host === domain || host.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, start = "", bits = width] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(start) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(start, Number(bits), family);
  return list.check(address, family);
}
