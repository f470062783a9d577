import { matchesWildcard } from "../text.ts";

/** Splits `name:port`, `[::1]:port` or a bare IPv6 address. A scheme and a path, as people paste them, are dropped. */
export function splitHost(text: string): { name: string; port: string | undefined } {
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
