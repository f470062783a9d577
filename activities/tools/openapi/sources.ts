// Where a document's text comes from. Its references reach no further than its own folder or origin.
import { statSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { messageOf } from "../../../core/errors.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { readUserText } from "../../../core/host/files/text-file.ts";
import { isInside } from "../../../core/policy/globs.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { decodeBody } from "../web/body.ts";
import type { HttpResponse } from "../web/exchange.ts";
import { buildRequest } from "../web/request.ts";
import { send } from "../web/send.ts";
import { type Credentials, withCredentials } from "./credentials.ts";
import { BrokenPart, type Copy, MAX_MEGABYTES, type Source } from "./document.ts";

const FETCH_TIMEOUT_MS = 30_000;

/** The server wants credentials for its document, or hides it from those who have none. */
export class DocumentRefused extends Error {}

function readFile(path: string): string {
  // A pipe would never end.
  if (statSync(path, { throwIfNoEntry: false })?.isFIFO()) throw new Error(`${path} is not a regular file.`);
  return readUserText(path, "OpenAPI document", MAX_MEGABYTES);
}

export function fileSource(path: string): Source {
  const real = realPath(path);
  return {
    address: pathToFileURL(real),
    text: readFile(path),
    async read(address): Promise<string> {
      try {
        const file = address.protocol === "file:" && !address.host ? realPath(fileURLToPath(address)) : undefined;
        if (file && isInside(file, dirname(real))) return readFile(file);
      } catch (error) {
        throw new BrokenPart(`cannot be read (${messageOf(error)})`);
      }
      throw new BrokenPart("lies outside the document's folder");
    },
  };
}

export function copiedSource({ address, text, parts }: Copy): Source {
  return {
    address: new URL(address),
    text,
    async read({ href }): Promise<string> {
      const part = parts[href]!;
      if ("problem" in part) throw new BrokenPart(part.problem);
      return part.text;
    },
  };
}

interface Fetcher {
  session: SessionContext;
  /** The name that rules know the API by. */
  tool: string;
  /** For the origin of `spec` alone. */
  credentials?: Credentials;
}

export async function webSource(spec: URL, { session, tool, credentials }: Fetcher): Promise<Source> {
  async function get(url: URL, staysAtOrigin: boolean): Promise<HttpResponse> {
    const plain = buildRequest(url, { headers: { accept: "application/json, application/yaml, */*" } });
    const request = credentials && url.origin === spec.origin ? withCredentials(plain, credentials) : plain;
    const limits = { maxBytes: MAX_MEGABYTES * 2 ** 20, timeoutMs: FETCH_TIMEOUT_MS };
    const caller = { ...session, signal: new AbortController().signal };
    const response = await send(request, caller, { tool, ...limits, configuredOrigin: spec.origin, staysAtOrigin });
    if (response.truncated) throw new Error(`The document is larger than the limit of ${MAX_MEGABYTES} MB.`);
    return response;
  }
  const refusal = ({ status }: HttpResponse, url: URL): string => `${url.origin}${url.pathname} answered ${status}.`;

  const first = await get(spec, false);
  if ([401, 403, 404].includes(first.status)) throw new DocumentRefused(refusal(first, spec));
  if (first.status !== 200) throw new Error(refusal(first, spec));
  // Its query may hold a credential, and references are quoted in warnings.
  const address = new URL(first.url.replace(/[?#].*/, ""));
  return {
    address,
    text: decodeBody(first),
    async read(url): Promise<string> {
      if (url.origin !== address.origin || url.protocol !== address.protocol)
        throw new BrokenPart("lies outside the document's origin");
      const response = await get(url, true).catch((error: unknown) => {
        const isRefused = (error as { code?: unknown }).code === "REDIRECT_REFUSED";
        throw isRefused ? new BrokenPart("redirects outside the document's origin") : error;
      });
      if (response.status === 200) return decodeBody(response);
      if (response.status >= 500 || response.status === 429) throw new Error(refusal(response, url));
      throw new BrokenPart(`is answered with status ${response.status}`);
    },
  };
}
