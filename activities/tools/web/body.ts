import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { HtmlToTextOptions } from "html-to-text";
import iconv from "iconv-lite";
import { decode, encodingOf, markedEncoding, upToLastAscii, withoutMark } from "../../../core/host/files/encoding.ts";
import { BAD_RESULT, ToolError } from "../../engine/tool.ts";
import type { HttpResponse } from "./exchange.ts";

const CONVERSION_SECONDS = 20;

const CONVERTER = `
  const { parentPort, workerData: { library, html, options } } = require("node:worker_threads");
  parentPort.postMessage(require(library).convert(html, options));`;

const READABLE: HtmlToTextOptions = {
  wordwrap: false,
  limits: { maxDepth: 400, maxInputLength: Infinity },
  selectors: [
    ...["script", "style", "noscript", "template", "svg", "img"].map((selector) => ({ selector, format: "skip" })),
    ...["h1", "h2", "h3", "h4", "h5", "h6"].map((selector) => ({ selector, options: { uppercase: false } })),
    { selector: "a", options: { hideLinkHrefIfSameAsText: true } },
    { selector: "table", format: "dataTable", options: { uppercaseHeaderCells: false, maxColumnWidth: 200 } },
  ],
};

/** The body in the encoding that its mark, type or page names. Where none does, it is read as a file would be. */
export function decodeBody({ bytes, headers, truncated }: HttpResponse): string {
  const type = headers["content-type"] ?? "";
  const label = /charset="?([\w-]+)/i.exec(type)?.[1] ?? declaredIn(bytes.toString("latin1", 0, 1024), headers);
  const named = label && iconv.encodingExists(label) ? label : /^[^;]*json/i.test(type) ? "utf-8" : undefined;
  const whole = truncated ? upToLastAscii(bytes) : bytes;
  const text = withoutMark(decode(bytes, markedEncoding(bytes) ?? named ?? encodingOf(whole)));
  return truncated ? text.replace(/\ufffd$/, "") : text;
}

function declaredIn(start: string, headers: Record<string, string>): string | undefined {
  const meta = isHtml(headers, start) ? /<meta[^>]+charset=["']?([\w-]+)/i.exec(start) : null;
  const label = (meta ?? /^<\?xml[^>]+encoding=["']([\w-]+)/.exec(start))?.[1];
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  return /^utf-?16/i.test(label ?? "") ? undefined : label;
}

function isHtml(headers: Record<string, string>, text: string): boolean {
  const type = headers["content-type"];
  return type === undefined ? /^\s*<(!doctype html|html)/i.test(text) : /html/i.test(type);
}

/** HTML as readable text; anything else as it is. A page can take minutes to parse, so a thread does it. */
export async function readableBody(response: HttpResponse, cancel: AbortSignal): Promise<string> {
  const html = decodeBody(response);
  if (!isHtml(response.headers, html)) return html;
  const library = createRequire(import.meta.url).resolve("html-to-text");
  const thread = new Worker(CONVERTER, { eval: true, execArgv: [], workerData: { library, html, options: READABLE } });
  const timeout = AbortSignal.timeout(CONVERSION_SECONDS * 1000);
  try {
    const [text] = await once(thread, "message", { signal: AbortSignal.any([cancel, timeout]) });
    return String(text);
  } catch {
    cancel.throwIfAborted();
    const why = timeout.aborted ? `within ${CONVERSION_SECONDS} s` : "at all";
    throw new ToolError(
      `The page arrived (status ${response.status}) but could not be turned into text ${why}. Use format "raw".`,
      BAD_RESULT,
    );
  } finally {
    await thread.terminate();
  }
}
