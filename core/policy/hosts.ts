import { matchesWildcard } from "../text.ts";
import type { PolicyContext } from "./context.ts";
import { type Rule, rulesFor } from "./rule.ts";

/** Splits `name:port`, `[::1]:port` or a bare IPv6 address. A scheme and a path, as people paste them, are dropped. */
function splitHost(text: string): { name: string; port: string | undefined } {
  const host =
    text
      .toLowerCase()
      .replace(/^=|^[a-z]+:\/\//, "")
      .split("/")[0] ?? "";
  const [, name = host, port] = /^\[(.*)\](?::(.+))?$/.exec(host) ?? /^([^:]*):([^:]+)$/.exec(host) ?? [];
  return { name: name.replace(/\.$/, ""), port };
}

/** A pattern with no port fits every port. A host with no port is on its scheme's own. */
export function matchesHost(pattern: string, host: string): boolean {
  const wanted = splitHost(pattern);
  const { name, port } = splitHost(host);
  // `10.*` is a range of addresses, which 10.example.com is not in.
  if (/^\d[\d.*]*$/.test(wanted.name) && !/^[\d.]+$/.test(name)) return false;
  const ports = port === undefined ? ["80", "443"] : [port];
  return matchesWildcard(wanted.name, name) && ports.some((each) => matchesWildcard(wanted.port ?? "*", each));
}

/**
 * Whether a tool may connect to `host` at a private `address`. A rule must name the address, or be in the configuration
 * and name the host in full. Whoever owns a public name can point it inward, so "always" for a name is not enough.
 */
export function allowsPrivateAddress(tool: string, host: string, address: string, context: PolicyContext): boolean {
  const { port } = splitHost(host);
  const isLoopback = address === "::1" || address.startsWith("127.");
  const places = [address, ...(isLoopback ? ["localhost"] : [])].map((name) => `[${name}]${port ? `:${port}` : ""}`);
  const patternsOf = (rules: Rule[]): string[] => rulesFor(rules, tool).flatMap(({ pattern }) => pattern ?? []);
  const namesAddress = (pattern: string): boolean =>
    !splitHost(pattern).name.startsWith("*") && places.some((place) => matchesHost(pattern, place));
  const namesHost = (pattern: string): boolean => !splitHost(pattern).name.includes("*") && matchesHost(pattern, host);
  return (
    patternsOf([...context.allow, ...context.always]).some(namesAddress) || patternsOf(context.allow).some(namesHost)
  );
}
