// What the composer holds, and how it becomes a turn.

import { formatBytes } from "../../../../core/format.ts";
import { oneLine } from "../../../../core/text.ts";
import type { PromptBlock, TurnResult } from "../../../index.ts";
import { newKey, post } from "../api.ts";

/** In base64, this just fits the server's limit for a request. */
const MAX_ATTACHED_BYTES = 18e6;

export interface Draft {
  text: string;
  /** `prompt`, or a script's language. */
  kind: string;
  files: File[];
  /** It changes with the rest. So sending a draft again, after an answer that was lost, starts no second turn. */
  key: string;
}

export function emptyDraft(): Draft {
  return { text: "", kind: "prompt", files: [], key: newKey() };
}

export function problemWith(files: File[]): string | undefined {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (bytes <= MAX_ATTACHED_BYTES) return undefined;
  return `The attachments come to ${formatBytes(bytes)}, and one prompt takes ${formatBytes(MAX_ATTACHED_BYTES)}. Remove some.`;
}

function blockOf(file: File): Promise<PromptBlock> {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  return new Promise((resolve, reject) => {
    reader.onload = () =>
      resolve({ type: "file", name: file.name, data: String(reader.result).replace(/^[^,]*,?/, "") });
    reader.onerror = () =>
      reject(new Error(`${file.name} could not be read. If it is a folder, attach the files in it.`));
  });
}

export async function sendDraft(
  { text, kind, files, key }: Draft,
  options: { sessionId?: string; settings: object; title?: string },
): Promise<TurnResult> {
  const { title = oneLine(text, 60), ...rest } = options;
  const common = { ...rest, detach: true };
  if (kind !== "prompt") return post("sessions", { script: text, language: kind, name: title, ...common }, key);
  const prompt = files.length > 0 ? [...(await Promise.all(files.map(blockOf))), { type: "text", text }] : text;
  return post("chat", { prompt, ...common }, key);
}
