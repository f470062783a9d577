import { UsageError } from "../../core/errors.ts";
import type { PendingRequest } from "../../core/session.ts";
import { readReply } from "./replies.ts";
import type { Perdure } from "../index.ts";
import { askLine, remark, type Style } from "./io.ts";

const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** Puts the oldest request to the person at the terminal. False if their input has ended. */
export async function askAbout(
  perdure: Perdure,
  sessionId: string,
  pending: PendingRequest[],
  signal: AbortSignal,
): Promise<boolean> {
  const [request] = pending;
  if (!request) return true;
  return perdure.whilePending(sessionId, request.id, async (settled) => {
    const over = AbortSignal.any([signal, settled]);
    show(request);
    for (;;) {
      const line = await askLine(request.kind === "approval" ? choices(request.rules, pending.length) : "> ", over);
      if (line === undefined) {
        remark("");
        return over.aborted;
      }
      try {
        if (await readReply(line.trim(), request)?.(perdure, sessionId)) return true;
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        remark(error.message, "yellow");
      }
    }
  });
}

function show(request: PendingRequest): void {
  if (request.kind === "question") {
    remark(`? ${request.message}`, "bold");
    if (request.url) remark(`  Open ${request.url}, then press Enter.`);
    if (request.schema) remark(`  The answer has to fit ${JSON.stringify(request.schema)}`, "dim");
    return;
  }
  remark(`? Allow ${request.tool}?`, "bold");
  const styles = request.previewLanguage === "diff" ? DIFF_STYLES : {};
  for (const line of request.preview.trimEnd().split("\n")) remark(`    ${line}`, styles[line[0] ?? ""]);
}

function choices(rules: string[], waiting: number): string {
  const always = rules.length > 0 ? `, [a]lways (adds ${rules.join(", ")} for this session)` : "";
  const all = waiting > 1 ? `, "all" or "none" (the ${waiting} that wait)` : "";
  return `  [y]es, [n]o${always}${all}: `;
}
