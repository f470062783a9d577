import { isJsonObject, type JsonSchema } from "../../core/json.ts";
import type { PreviewLanguage } from "../../core/plan.ts";
import type { PendingRequest } from "../../core/session.ts";
import { formatCount, oneLine } from "../../core/text.ts";
import { highlight } from "./highlight.ts";
import { bold, clean, cyan, dim, folded, green, hang, type Paint, plain, red, type View, yellow } from "./style.ts";

const PREVIEW_ROWS = 40;
const EDGE = `${yellow("┃")} `;
const DIFF_COLOURS: Record<string, Paint> = { "+": green, "-": red, "@": cyan };

/** The oldest of the requests that wait, with what a person can say to it. */
export function requestRows([request, ...others]: PendingRequest[], view: View): string[] {
  if (!request) return [];
  if (request.kind === "approval") {
    const key = (word: string, rest: string): string => bold(cyan(word)) + rest;
    const waiting = formatCount(others.length + 1);
    return panel(`Allow ${request.tool}?`, previewLines(request.preview, request.previewLanguage), view, [
      `${key("y", "es")}, ${key("n", "o [reason]")}${dim(", then Enter")}`,
      ...(request.rules.length > 0
        ? [key("a", `lways: adds ${clean(request.rules.join(", "))} for this session`)]
        : []),
      ...(others.length > 0 ? [`${key("all", "")} or ${key("none", "")}: settles the ${waiting} that wait`] : []),
    ]);
  }
  const body = [...(request.url ? [`Open ${request.url}`] : []), ...describeForm(request.schema)];
  const how = request.url ? "Press Enter when that is done" : "Type the answer";
  return panel(request.message, body.flatMap(linesOf), view, [dim(`${how}. Ctrl-X declines.`)]);
}

export function confirmationRows(question: string, details: string, view: View): string[] {
  return panel(question, linesOf(details), view, [`${bold(cyan("y"))}es, ${bold(cyan("n"))}o${dim(", then Enter")}`]);
}

function panel(title: string, body: string[], view: View, choices: string[]): string[] {
  const rowsOf = (lines: string[], margin = EDGE): string[] => hang(lines, view.width, margin, margin);
  const details = folded(rowsOf(body, `${EDGE}  `), PREVIEW_ROWS, view, `${EDGE}  `);
  return ["", ...rowsOf(linesOf(title).map(bold)), ...details, ...rowsOf(choices)];
}

function linesOf(text: string): string[] {
  return clean(text).trimEnd().split("\n");
}

function previewLines(preview: string, language: PreviewLanguage | undefined): string[] {
  if (language === "bash" || language === "sql") return highlight(preview.trimEnd(), language);
  const colours = language === "diff" ? DIFF_COLOURS : {};
  return linesOf(preview).map((line) => (colours[line[0] ?? ""] ?? plain)(line));
}

function describeForm(schema: JsonSchema | undefined): string[] {
  if (!isJsonObject(schema)) return [];
  const describe = (field: unknown): string => {
    const { enum: options, type, description } = Object(field) as Record<string, unknown>;
    const kind = Array.isArray(options) ? options.join(" | ") : type === "boolean" ? "yes | no" : type;
    return oneLine([kind ?? JSON.stringify(field), description].filter(Boolean).join(" · "), 500);
  };
  if (!isJsonObject(schema.properties)) return [describe(schema)];
  const fields = Object.entries(schema.properties).map(([name, field]) => `${name}: ${describe(field)}`);
  return fields.length > 1 ? ["As JSON, with:", ...fields] : fields;
}
