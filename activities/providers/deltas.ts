import { wellFormed } from "../../core/text.ts";
import type { ModelRequest } from "../engine/provider.ts";

type Write = (piece: string | null | undefined) => void;

/** Where an adapter writes a reply's pieces as they arrive. */
export interface Deltas {
  text: Write;
  reasoning: Write;
  code: Write;
  /** Takes one call's JSON arguments in pieces, and passes on the source code in them, if the tool takes any. */
  argumentsOf(toolName: string): Write;
}

/** `onOutput` is given every piece, also those that nobody is shown. */
export function createDeltas(
  onDelta: ModelRequest["onDelta"],
  tools: { name: string; takesSource: boolean }[],
  onOutput: (piece: string) => void,
): Deltas {
  const counted =
    (write: Write): Write =>
    (piece): void => {
      if (piece) onOutput(piece);
      write(piece);
    };
  const channel = (name: Parameters<typeof onDelta>[0]): Write => {
    let held = "";
    return (piece) => {
      const text = held + (piece ?? "");
      // A piece may end between the halves of a surrogate pair.
      held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
      if (text.length > held.length) onDelta(name, wellFormed(text.slice(0, text.length - held.length)));
    };
  };
  const code = channel("code");
  return {
    text: counted(channel("text")),
    reasoning: counted(channel("reasoning")),
    code: counted(code),
    argumentsOf: (toolName) =>
      counted(tools.some((tool) => tool.takesSource && tool.name === toolName) ? sourceReader(code) : () => {}),
  };
}

const SOURCE_OPENS = /^\s*\{\s*"(?:code|input)"\s*:\s*"/;
const LONGEST_OPENING = 100;
const STRING_PIECE = /[^"\\]+|\\u[\da-fA-F]{4}|\\["\\/bfnrt]/y;

function sourceReader(write: Write): Write {
  let state: "before" | "inside" | "after" = "before";
  let unread = "";
  return (piece) => {
    if (state === "after") return;
    unread += piece ?? "";
    if (state === "before") {
      const opening = SOURCE_OPENS.exec(unread);
      if (!opening && unread.length > LONGEST_OPENING) state = "after";
      if (!opening) return;
      state = "inside";
      unread = unread.slice(opening[0].length);
    }
    let source = "";
    let end = (STRING_PIECE.lastIndex = 0);
    for (let match; (match = STRING_PIECE.exec(unread)); end = STRING_PIECE.lastIndex) {
      source += match[0].startsWith("\\") ? JSON.parse(`"${match[0]}"`) : match[0];
    }
    unread = unread.slice(end);
    // All that may be left is the start of an escape. Anything else ends the string.
    if (!/^(\\(u[\da-fA-F]{0,3})?)?$/.test(unread)) state = "after";
    write(source);
  };
}
