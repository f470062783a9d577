// The commands that look across sessions.
import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { formatCost, formatDuration, readDuration } from "../../../core/format.ts";
import { describeCounts } from "../../../core/plan.ts";
import { SESSION_STATES } from "../../../core/session.ts";
import { table } from "../../../core/table.ts";
import { formatCount, oneLine, plural } from "../../../core/text.ts";
import { totalTokens } from "../../../core/usage.ts";
import type {
  DecisionRecord,
  DecisionsOptions,
  InboxEntry,
  InboxOptions,
  ListOptions,
  PeriodOptions,
} from "../../index.ts";
import { print, printJson, remark } from "../../terminal/io.ts";
import { parseCount, withClient } from "../flags.ts";

type Flags<Options> = Options & { json?: boolean };

/** A day with no time starts at midnight UTC. */
function parseTime(text: string): Date {
  const ago = /^\d{4}-/.test(text) ? undefined : readDuration(text);
  if (ago !== undefined) return new Date(Date.now() - ago);
  if (/^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text))) return new Date(text);
  throw new InvalidArgumentError("Give a date, as in 2030-01-31, or a time ago, as in 30d.");
}

function query(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option("--workspace <dir>", "only this folder's")
    .option("--user <name>", "only this user's")
    .option("--limit <n>", "at most this many", parseCount)
    .option("--after <cursor>", "go on after the row with this cursor")
    .option("--json", "print them as JSON");
}

function withPeriod(command: Command): Command {
  return command
    .option("--since <time>", "from this date, or this long ago", parseTime)
    .option("--until <time>", "up to this date, or this long ago", parseTime);
}

/** A column that is empty in every row is left out. */
function printPage<Row extends { cursor: string }>(
  rows: Row[],
  { json, limit }: Flags<{ limit?: number }>,
  none: string,
  columns: Record<string, (row: Row) => string>,
): void {
  if (json) return printJson(rows);
  if (rows.length === 0) return print(none);
  const shown = Object.entries(columns).filter(([, cell]) => rows.some((row) => cell(row) !== ""));
  const [heading = "", ...lines] = table([
    shown.map(([name]) => name),
    ...rows.map((row) => shown.map(([, cell]) => oneLine(cell(row)))),
  ]).split("\n");
  print(heading, "bold");
  print(lines.join("\n"));
  if (rows.length === limit) remark(`For the next page, add --after ${rows.at(-1)?.cursor}`);
}

function ago(time: string): string {
  return `${formatDuration(Math.max(1000, Date.now() - Date.parse(time))).replace(/\.\d/, "")} ago`;
}

function describeRequest({ request }: InboxEntry): string {
  if (request.kind === "question") return request.message;
  const plan = request.plan ? ` (plan: ${describeCounts(request.plan.counts)})` : "";
  return `${request.tool} ${oneLine(JSON.stringify(request.arguments), 50)}${plan}`;
}

const VERDICTS: Record<DecisionRecord["kind"], [no: string, yes: string]> = {
  approval: ["denied", "approved"],
  question: ["declined", "answered"],
  resolution: ["to retry", "done"],
  yes: ["", "--yes"],
};

export function registerQueryCommands(program: Command): void {
  query(program, "list", "list sessions, the most recently used first")
    .addOption(new Option("--state <state>", "only those in this state").choices(SESSION_STATES))
    .option("--search <words>", "only those with these words in their title, prompts or latest reply")
    .action(({ json, ...options }: Flags<ListOptions>) =>
      withClient({}, async (perdure) => {
        const isNarrowed = options.user ?? options.state ?? options.search ?? options.after;
        const none = isNarrowed
          ? "No session fits that."
          : 'No sessions yet. Start one with: perdure start-session "…"';
        printPage(await perdure.list(options), { ...options, json }, none, {
          ID: ({ sessionId }) => sessionId,
          STATE: ({ state }) => state,
          USED: ({ updatedAt }) => ago(updatedAt),
          USER: ({ user }) => user ?? "",
          TITLE: ({ title, awaitedEvents }) =>
            oneLine(title, 60) + (awaitedEvents ? ` (waits for ${oneLine(awaitedEvents.join(", "), 40)})` : ""),
        });
      }),
    );

  query(program, "inbox", "list all that waits for a person, the oldest first").action(
    ({ json, ...options }: Flags<InboxOptions>) =>
      withClient({}, async (perdure) =>
        printPage(await perdure.inbox(options), { ...options, json }, "Nothing waits.", {
          SESSION: ({ sessionId }) => sessionId,
          REQUEST: ({ request }) => request.id,
          ASKED: ({ askedAt }) => ago(askedAt),
          USER: ({ user }) => user ?? "",
          FOR: describeRequest,
        }),
      ),
  );

  withPeriod(query(program, "costs", "show what each user's model calls have cost")).action(
    ({ json, ...options }: Flags<PeriodOptions>) =>
      withClient({}, async (perdure) =>
        printPage(await perdure.costs(options), { ...options, json }, "No model was called.", {
          USER: ({ user }) => user ?? "(none)",
          CALLS: ({ usage }) => formatCount(usage.steps),
          TOKENS: ({ usage }) => formatCount(totalTokens(usage)),
          COST: ({ usage }) => (usage.cost === null ? "unknown" : formatCost(usage.cost)),
        }),
      ),
  );

  withPeriod(query(program, "decisions", "list who decided what, also in deleted sessions"))
    .option("--session <id>", "only this session's, by its whole id")
    .option("--forget-before <time>", "drop all decisions from before this date, or this long ago", parseTime)
    .action(
      ({
        json,
        session,
        forgetBefore,
        ...options
      }: Flags<DecisionsOptions & { session?: string; forgetBefore?: Date }>) =>
        withClient({}, async (perdure) => {
          if (forgetBefore) {
            if (session !== undefined || Object.keys(options).length > 0)
              throw new UsageError("--forget-before drops everyone's old decisions. Leave out the other flags.");
            const forgotten = await perdure.forgetDecisions(forgetBefore);
            return json ? printJson({ forgotten }) : print(`Dropped ${plural(forgotten, "decision")}.`);
          }
          printPage(
            await perdure.decisions({ ...options, sessionId: session }),
            { ...options, json },
            "No decisions.",
            {
              AT: ({ at }) => at.replace(/\.\d+/, ""),
              SESSION: ({ sessionId }) => sessionId,
              USER: ({ user }) => user ?? "",
              BY: ({ by }) => by,
              DECISION: ({ kind, approved }) => VERDICTS[kind][Number(approved)] ?? "",
              CALL: ({ tool, arguments: args }) => `${tool} ${JSON.stringify(args) ?? ""}`,
            },
          );
        }),
    );
}
