import { unescape } from "node:querystring";

/** The user name and password in a URL as the value of a header, or undefined if it has neither. */
export function basicAuthOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString("base64")}`;
}
