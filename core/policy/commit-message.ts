// A commit's message often comes in a here-document, which would make the command opaque, and so its own rule.
import { parseCommand } from "./shell.ts";

const STAND_IN = "perdure-message";

/** `-m "$(cat <<'EOF' … EOF)"` and `-F - <<'EOF' … EOF`. With its word in quotes, a here-document expands nothing. */
const MESSAGE = /"\$\(cat <<-?(['"])(\w+)\1\n([^]*?)\n\2\n\s*\)"|- <<-?(['"])(\w+)\4\n([^]*?)\n\5(?=\n|$)/;

/** Some shells end a substitution at a stray bracket or at the word with more after it, and run what follows. */
function isInert(text: string, word: string): boolean {
  const outsideBrackets = text.replace(/\([^()'"`\n]*\)/g, "");
  return (
    !/[()]/.test(outsideBrackets) &&
    !text.includes("\\") &&
    !text.split("\n").some((line) => line.trim().startsWith(word))
  );
}

/** The command with a plain word in place of such a message. Anything that it is unsure of stays as it is. */
export function withoutCommitMessage(command: string): string {
  const found = command.includes("<<") ? MESSAGE.exec(command) : null;
  if (!found || !isInert(found[3] ?? found[6] ?? "", found[2] ?? found[5] ?? "")) return command;
  const before = command.slice(0, found.index) + STAND_IN;
  const { parts, opaque } = parseCommand(before);
  const words = parts.at(-1)?.words ?? [];
  const isMessage = words[0] === "git" && words.includes("commit") && words.at(-1) === STAND_IN;
  const isRead = !opaque && isMessage && command.indexOf(STAND_IN) < 0;
  return isRead ? before + command.slice(found.index + found[0].length) : command;
}
