import { isIP } from "node:net";

function parseUrl(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

/** The name in `name`, `name:port` or a URL, as a browser would write it. */
export function hostName(text: string): string | undefined {
  return parseUrl(text.includes("://") ? text : `http://${text}`)?.hostname.replace(/^\[|\]$|\.$/g, "");
}

/**
 * The header, if any, that shows a request to come from another site's page. Such a page either sends its own Origin,
 * or points its own name at this server and sends that as the Host. It cannot do the second with an IP address.
 */
export function foreignHeader(
  host: string,
  origin?: string,
  names: readonly string[] = [],
): "Host" | "Origin" | undefined {
  const name = hostName(host) ?? "";
  if (!isIP(name) && name !== "localhost" && !names.includes(name)) return "Host";
  if (origin === undefined) return undefined;
  const page = parseUrl(origin);
  return page?.host && page.host === parseUrl(`${page.protocol}//${host}`)?.host ? undefined : "Origin";
}
