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

function patternsFor(rules: Rule[], tool: string): string[] {
  return rulesFor(rules, tool).flatMap(({ pattern }) => pattern ?? []);
}

/**
 * Whether a tool may connect to `host` at any address: a rule in the configuration names it in full. Whoever owns a public
 * name can point it inward, so "always" for a name is not enough.
 */
export function trustsHost(tool: string, host: string, context: PolicyContext): boolean {
  return patternsFor(context.allow, tool).some(
    (pattern) => !splitHost(pattern).name.includes("*") && matchesHost(pattern, host),
  );
}

/** Whether a tool may connect to `host` at a private `address`: the host is trusted, or a rule names the address. */
export function allowsPrivateAddress(tool: string, host: string, address: string, context: PolicyContext): boolean {
  const { port } = splitHost(host);
  const isLoopback = address === "::1" || address.startsWith("127.");
  const places = [address, ...(isLoopback ? ["localhost"] : [])].map((name) => `[${name}]${port ? `:${port}` : ""}`);
  const namesAddress = (pattern: string): boolean =>
    !splitHost(pattern).name.startsWith("*") && places.some((place) => matchesHost(pattern, place));
  return patternsFor([...context.allow, ...context.always], tool).some(namesAddress) || trustsHost(tool, host, context);
}
