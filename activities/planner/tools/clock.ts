import { z } from "zod";
import { ToolError } from "../../engine/tool.ts";

export const clockReading = z.object({
  iso: z.string(),
  date: z.string(),
  time: z.string(),
  weekday: z.string(),
  year: z.number(),
  timezone: z.string(),
  utc_offset: z.string(),
});
export type ClockReading = z.output<typeof clockReading>;

/** Places that no zone is named after. */
const PLACES: Record<string, string> = {
  UTC: "utc, gmt",
  "America/New_York": "nyc, new york city, boston, washington dc, miami, eastern, est, edt",
  "America/Chicago": "central, cdt",
  "America/Los_Angeles": "la, san francisco, seattle, california, pacific, pst, pdt",
  "Europe/London": "uk, england, britain, bst",
  "Europe/Paris": "france",
  "Europe/Berlin": "germany, munich",
  "Asia/Kolkata": "india, kolkata, delhi, new delhi, mumbai, bangalore",
  "Asia/Shanghai": "china, beijing",
  "Asia/Tokyo": "japan, jst",
};

const fold = (name: string): string =>
  name.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").trim().toLowerCase();

/** An IANA name, from that name in any letter case or from a city. */
export function findTimeZone(place: string): string | undefined {
  const wanted = fold(place);
  const known =
    Object.keys(PLACES).find((zone) => fold(zone) === wanted || PLACES[zone]!.split(", ").includes(wanted)) ??
    Intl.supportedValuesOf("timeZone").find((zone) => `/${fold(zone)}`.endsWith(`/${wanted}`));
  try {
    return known ?? new Intl.DateTimeFormat("en-US", { timeZone: place.trim() }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

/** `local` is the user's zone, which need not be the worker's. */
export function readClock(instant: Date, place: string | undefined, local: string | undefined): ClockReading {
  const timezone = place ? findTimeZone(place) : (local ?? "UTC");
  if (!timezone) throw new ToolError(`"${place}" is not a time zone. Give a name such as Europe/Paris or UTC.`);
  const parts = new Intl.DateTimeFormat("en-US", {
    timeZone: timezone,
    timeZoneName: "longOffset",
    hourCycle: "h23",
    weekday: "long",
    year: "numeric",
    ...Object.fromEntries(["month", "day", "hour", "minute", "second"].map((field) => [field, "2-digit"])),
  }).formatToParts(instant);
  const part = (type: Intl.DateTimeFormatPartTypes): string => parts.find((one) => one.type === type)!.value;
  const date = `${part("year")}-${part("month")}-${part("day")}`;
  const time = `${part("hour")}:${part("minute")}:${part("second")}`;
  const offset = part("timeZoneName").slice("GMT".length) || "+00:00";
  const [weekday, year] = [part("weekday"), Number(part("year"))];
  return { iso: `${date}T${time}${offset}`, date, time, weekday, year, timezone, utc_offset: offset };
}
