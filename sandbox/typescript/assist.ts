// Pure functions of Node that the prelude borrows. Only text goes in and out; bytes travel as Latin-1.
import { createHash, createHmac } from "node:crypto";
import { decode } from "../../core/host/files/encoding.ts";

const URL_PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

export type UrlParts = Record<(typeof URL_PARTS)[number], string>;

export type Piece = [text: string, encoding: BufferEncoding];

function partsOf(url: URL): UrlParts {
  return Object.fromEntries(URL_PARTS.map((part) => [part, url[part]])) as UrlParts;
}

const operations = {
  parseUrl: (url: string, base: string | null): UrlParts => partsOf(new URL(url, base ?? undefined)),
  changeUrl: (href: string, part: keyof UrlParts, value: string): UrlParts =>
    partsOf(Object.assign(new URL(href), URL_PARTS.includes(part) ? { [part]: value } : {})),
  parseQuery: (query: string): [string, string][] => [...new URLSearchParams(query)],
  formatQuery: (pairs: [string, string][]): string => new URLSearchParams(pairs).toString(),
  decode(text: string, label: string, options: { fatal?: boolean; ignoreBOM?: boolean }, isFormat1: boolean): string {
    const [decoder, bytes] = [new TextDecoder(label, options), Buffer.from(text, "latin1")];
    return decoder.encoding === "windows-1252" && !isFormat1 ? decode(bytes, decoder.encoding) : decoder.decode(bytes);
  },
  /** In hexadecimal. */
  digest(algorithm: string, key: Piece | null, pieces: Piece[]): string {
    const hash = key ? createHmac(algorithm, Buffer.from(...key)) : createHash(algorithm);
    for (const piece of pieces) hash.update(Buffer.from(...piece));
    return hash.digest("hex");
  },
  atob: (text: string): string => atob(text),
  btoa: (text: string): string => btoa(text),
};

export type Operations = typeof operations;

/** Takes `[operation, ...arguments]` as JSON, and gives `{ value }` or `{ error }` as JSON. */
export function assist(request: string): string {
  try {
    const [name, ...args] = JSON.parse(request) as [keyof Operations, ...never[]];
    if (!Object.hasOwn(operations, name)) throw new TypeError(`No operation ${name}`);
    return JSON.stringify({ value: (operations[name] as (...args: never[]) => unknown)(...args) });
  } catch (error) {
    const { name, message } = error as Error;
    return JSON.stringify({ error: { name, message } });
  }
}
