// The two tools that change nothing.
import { isDeepStrictEqual } from "node:util";
import type { CallToolResult } from "@modelcontextprotocol/server";
import { clip, oneLine } from "../../core/text.ts";
import type { HostOptions } from "../index.ts";
import { planLines } from "../terminal/listing.ts";
import { textOf } from "./asking.ts";
import type { Exchange } from "./exchange.ts";
import { textReply } from "./replies.ts";

const PLAN_LINES = 60;
const MAX_SEARCH_LENGTH = 40_000;

/** Looking does not tighten a session's policy as a turn does, so one that is looser than the server's is passed over. */
async function hostOf({ caller, connection }: Exchange, session: string | undefined): Promise<HostOptions> {
  const { sessionId, stored } = await connection.resolve(caller, session);
  if (!stored) return caller.hostOptions();
  const { settings: own } = await caller.perdure.outlook({ sessionId });
  const { policy, disabled_tools } = (await caller.turnOptions(sessionId)).settings ?? {};
  const isAsTight = isDeepStrictEqual([policy, disabled_tools], [own.policy, own.disabled_tools]);
  return isAsTight ? { sessionId } : caller.hostOptions();
}

export async function search(
  exchange: Exchange,
  { query = "", limit }: { query?: string; limit?: number },
): Promise<CallToolResult> {
  const { perdure } = exchange.caller;
  const host = await hostOf(exchange, undefined);
  const { text, broken } = await perdure.searchTools(query, { ...host, limit });
  const { warnings } = await perdure.outlook(host);
  const nothing = `No function fits "${oneLine(query)}". Try other words, or no query to see what there is.`;
  const troubles = [
    ...warnings,
    ...broken.map(({ name, reason }) => `${name} is unavailable: ${oneLine(reason, 500)}`),
  ];
  return textReply(
    [clip(text, MAX_SEARCH_LENGTH) || nothing, ...troubles.map((each) => `Warning: ${each}`)].join("\n\n"),
  );
}

export async function plan(
  exchange: Exchange,
  { code, session }: { code: string; session?: string },
): Promise<CallToolResult> {
  const { perdure } = exchange.caller;
  const host = await hostOf(exchange, session);
  const { language } = (await perdure.outlook(host)).settings;
  const planned = await perdure.planScript(code, { ...host, language });
  const asks = planned.calls.some(({ verdict }) => verdict === "ask") && !(await exchange.caller.turnOptions()).yes;
  const next = `Nothing was changed. execute_code runs it${asks ? ", and asks the user for approval first" : ""}.`;
  return textReply(`${textOf(planLines(planned, { room: PLAN_LINES }))}\n\n${next}`);
}
