import { textOf } from "../../core/transcript.ts";
import type { Part, Result, WireUserMessage } from "./adapter.ts";

/** For APIs whose results are text, with no flag for an error. */
export function resultText({ parts, isError }: Result): string {
  const text = textOf(parts) || "(an image)";
  return isError && !/^\w*error\b/i.test(text) ? `Error: ${text}` : text;
}

/** For APIs whose results cannot hold images: those lead the user's message that follows. */
export function partsAfterResults({ results, parts }: WireUserMessage): Part[] {
  const images = results.flatMap(({ call, parts: shown }): Part[] => {
    const media = shown.filter((part) => part.type !== "text");
    return media.length > 0 ? [{ type: "text", text: `From the result of ${call.name} (${call.id}):` }, ...media] : [];
  });
  return [...images, ...parts];
}
