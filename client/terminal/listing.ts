// Calls that wait for approval, as lines for a person: whole, or in brief with the odd ones out kept in sight.

import { groupBy } from "../../core/group-by.ts";
import { isJsonObject } from "../../core/json.ts";
import { type ShownCall as Call, unseenArguments } from "../../core/plan.ts";
import { formatCount, plural, shorten } from "../../core/text.ts";
import { describeCounts, type Plan, type PlanSummary, summarizePlan } from "../index.ts";
import type { Style } from "./io.ts";

export interface Line {
  text: string;
  style?: Style;
}

/** A call in a list. */
interface Entry extends Call {
  label: string;
  summary: string;
  /** It is on the screen already. */
  isAbove?: boolean;
}

export interface Section {
  heading?: Line;
  entries: Entry[];
}

const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };
/** What a brief list shows of one call, if it cannot show all of every call. */
const BRIEF_PREVIEW_LINES = 3;
const BRIEF_LINE_LENGTH = 200;

export function previewLines({ preview, previewLanguage }: Call, margin = ""): Line[] {
  const styles = previewLanguage === "diff" ? DIFF_STYLES : {};
  return preview
    .trimEnd()
    .split("\n")
    .map((text) => ({ text: margin + text, style: styles[text[0] ?? ""] }));
}

/** The preview, and each argument that it does not show. */
export function wholeLines(call: Call, margin = ""): Line[] {
  return previewLines(call, margin).concat(unseenArguments(call).map((text) => ({ text: margin + text })));
}

/** What calls have in common if they do the same thing to different items. */
function kindOf({ tool, arguments: args, preview, previewLanguage }: Call): string {
  const fields = isJsonObject(args) ? args : {};
  const isCode = previewLanguage !== undefined && previewLanguage !== "diff";
  const verbs = isCode ? preview.split(/[;&|\n(`]+/).map((part) => part.trim().split(/\s/, 1)[0]) : [];
  const host = typeof fields.url === "string" ? fields.url.split("/", 3)[2] : undefined;
  return JSON.stringify([tool, Object.keys(fields).sort(), verbs, fields.method, host]);
}

/** One call of each kind, the rarest kind first, then a second of each, and so on. */
export function oddestFirst<Item extends Call>(calls: Item[]): Item[] {
  return [...groupBy(calls, kindOf).values()]
    .flatMap((alike) => alike.map((call, place) => ({ call, place, count: alike.length })))
    .sort((a, b) => a.place - b.place || a.count - b.count)
    .map(({ call }) => call);
}

function entryLines({ label, summary, isAbove }: Entry, details: Line[]): Line[] {
  const [first, ...rest] = details;
  // A short command's summary is the command.
  const isRepeated = first !== undefined && !first.style && summary.endsWith(`: ${first.text.trim()}`);
  if (isAbove) return [{ text: `${label} ${summary}  (above)` }];
  return [{ text: `${label} ${summary}` }, ...(isRepeated ? rest : details)];
}

const marginOf = ({ label }: Entry): string => " ".repeat(label.length + 3);

export function listWhole(sections: Section[]): Line[] {
  return sections.flatMap(({ heading, entries }) => [
    ...(heading && entries.length > 0 ? [heading] : []),
    ...entries.flatMap((entry) => entryLines({ ...entry, isAbove: false }, wholeLines(entry, marginOf(entry)))),
  ]);
}

/** Of a diff, only the lines that change. */
function gistOf(entry: Entry): Line[] {
  const lines = wholeLines(entry, marginOf(entry));
  const firstHunk = lines.findIndex(({ style }) => style === "cyan");
  if (firstHunk < 0 || entry.summary.endsWith("…")) return entryLines(entry, lines);
  return entryLines(
    entry,
    lines.slice(firstHunk).filter(({ style }) => style === "green" || style === "red"),
  );
}

/** In about `room` lines. If anything is left out, the last line says so. */
export function listBriefly(sections: Section[], room: number): Line[] {
  const all = sections.flatMap(({ entries }) => entries);
  const fitsWhole = all.length <= room && all.flatMap(gistOf).length <= room;
  const kept = new Map<Entry, Line[]>();
  let [left, isCut] = [room, false];
  for (const entry of oddestFirst(all)) {
    if (left <= 0) break;
    const gist = gistOf(entry);
    const lines = gist.slice(0, fitsWhole ? undefined : 1 + BRIEF_PREVIEW_LINES);
    isCut ||= lines.length < gist.length || lines.some(({ text }) => text.length > BRIEF_LINE_LENGTH);
    if (lines.length < gist.length)
      lines.push({ text: `${marginOf(entry)}… ${plural(gist.length - lines.length, "more line")}`, style: "dim" });
    kept.set(
      entry,
      lines.map((line) => ({ ...line, text: shorten(line.text, BRIEF_LINE_LENGTH) })),
    );
    left -= lines.length;
  }
  const lines = sections.flatMap(({ heading, entries }) => {
    const listed = entries.flatMap((entry) => kept.get(entry) ?? []);
    return heading && listed.length > 0 ? [heading, ...listed] : listed;
  });
  const hidden = all.length - kept.size;
  if (hidden === 0 && !isCut) return lines;
  const extent =
    hidden > 0 ? `: ${formatCount(kept.size)} of ${plural(all.length, "call")}, with the odd ones out` : "";
  return [...lines, { text: `… This is shortened${extent}.`, style: "yellow" }];
}

/** `212 edits, 3 commands; 1 not known in full; 1 denied` */
export function describePlan({ counts, later, denied, complete }: PlanSummary): string {
  const parts = [
    describeCounts(counts),
    later > 0 && `${formatCount(later)} not known in full`,
    denied > 0 && `${formatCount(denied)} denied`,
    !complete && "incomplete",
  ];
  return parts.filter(Boolean).join("; ") || "no effects";
}

/** Calls are numbered from 1, in the order of asking. `above` is a request that is on the screen already. */
function planSections({ calls }: Plan, above?: Call): Section[] {
  const width = String(calls.length).length;
  const shown = calls.findIndex(({ tool, preview }) => tool === above?.tool && preview === above.preview);
  const entries = calls.map((call, index) => ({
    ...call,
    label: `${String(index + 1).padStart(width)}.`,
    isAbove: index === shown,
  }));
  const open = entries.filter(({ verdict }) => verdict !== "deny");
  return [
    { entries: open.filter(({ firm }) => firm) },
    {
      heading: { text: "Not known in full yet, so the plan does not cover these:", style: "yellow" },
      entries: open.filter(({ firm }) => !firm),
    },
    {
      heading: { text: "Denied by policy:", style: "red" },
      entries: entries.filter(({ verdict }) => verdict === "deny"),
    },
  ];
}

/** The counts by tool, and then the calls: whole, or in about `room` lines. */
export function planLines(plan: Plan, { room, above }: { room?: number; above?: Call } = {}): Line[] {
  const sections = planSections(plan, above);
  return [
    { text: `Plan ${plan.id}: ${describePlan(summarizePlan(plan))}`, style: "bold" },
    ...(plan.reason ? [{ text: `${plan.reason} Later calls ask again.`, style: "yellow" as const }] : []),
    ...(room === undefined ? listWhole(sections) : listBriefly(sections, room)),
  ];
}
