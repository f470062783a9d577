import { describeAnswer } from "../../core/choices.ts";
import type { Style } from "../terminal/io.ts";
import { type Line, previewLines } from "../terminal/listing.ts";
import { hintsOf, joinedPlanOf, listingOf, type Shown, titleOf } from "../terminal/review.ts";
import type { Approval } from "../status.ts";
import { highlight } from "./highlight.ts";
import { bold, clean, cyan, dim, folded, green, hang, type Paint, plain, red, type View, yellow } from "./style.ts";

const PREVIEW_ROWS = 40;
const EDGE = `${yellow("┃")} `;
const PAINTS: Record<Style, Paint> = { bold, dim, red, green, yellow, cyan };

const key = (word: string, rest: string): string => bold(cyan(word)) + rest;
const painted = ({ text, style }: Line): string[] =>
  clean(text)
    .split("\n")
    .map(style ? PAINTS[style] : plain);

/** The oldest of the requests that wait, and its plan, with what a person can say to them. */
export function requestRows(shown: Shown | undefined, view: View): string[] {
  if (!shown) return [];
  const [request] = shown.pending;
  if (request.kind === "question") {
    const body = [...(request.url ? [`Open ${request.url}`] : []), ...describeAnswer(request.schema)];
    const how = request.url ? "Press Enter when that is done" : "Type the answer";
    return panel(request.message, body.flatMap(linesOf), view, [dim(`${how}. Ctrl-X declines.`)]);
  }
  const listing = listingOf(shown)?.flatMap(painted);
  const body = listing ?? previewRows(request);
  const answers = shown.batch
    ? [`${key("y", "es")}, or ${key("n", "o")} to go back${dim(", then Enter")}`]
    : [
        `${key("y", "es")}, ${key("n", "o [reason]")}${shown.plan ? ": for this call alone" : dim(", then Enter")}`,
        ...(request.rules.length > 0
          ? [key("a", `lways: adds ${clean(request.rules.join(", "))} for this session`)]
          : []),
      ];
  return panel(titleOf(shown), body, listing ? { ...view, expanded: true } : view, [
    ...joinedPlanOf(shown).flatMap(painted),
    ...hintsOf(shown).map(([word, effect]) => key(word, `: ${effect}`)),
    ...answers,
  ]);
}

export function confirmationRows(question: string, details: string, view: View): string[] {
  return panel(question, linesOf(details), view, [`${key("y", "es")}, ${key("n", "o")}${dim(", then Enter")}`]);
}

function panel(title: string, body: string[], view: View, choices: string[]): string[] {
  const rowsOf = (lines: string[], margin = EDGE): string[] => hang(lines, view.width, margin, margin);
  const details = folded(rowsOf(body, `${EDGE}  `), PREVIEW_ROWS, view, `${EDGE}  `);
  return ["", ...rowsOf(linesOf(title).map(bold)), ...details, ...rowsOf(choices)];
}

function linesOf(text: string): string[] {
  return clean(text).trimEnd().split("\n");
}

function previewRows(approval: Approval): string[] {
  const { preview, previewLanguage: language } = approval;
  if (language && language !== "diff") return highlight(preview.trimEnd(), language);
  return previewLines({ ...approval, preview: clean(preview) }).flatMap(painted);
}
