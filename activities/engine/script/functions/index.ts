import type { Json, JsonObject } from "../../../../core/json.ts";
import type { FunctionName } from "../../toolbox/script-functions.ts";
import { attachMedia } from "./attach-media.ts";
import type { FunctionScope, Handler, ReadScope } from "./handler.ts";
import { previousLogs } from "./previous-logs.ts";
import { previousResults } from "./previous-results.ts";
import { searchTools } from "./search-tools.ts";
import { subagent } from "./subagent.ts";
import { load, store, stored } from "./values.ts";
import { askUser, sleep, waitForEvent } from "./waits.ts";

const READERS = {
  load,
  stored,
  previous_logs: previousLogs,
  previous_results: previousResults,
  search_tools: searchTools,
};

const HANDLERS: { [Name in FunctionName]: Handler<Name> } = {
  ...READERS,
  sleep,
  store,
  ask_user: askUser,
  wait_for_event: waitForEvent,
  // The sandbox makes an end of it, so it is never routed.
  continue_with: () => null,
  attach_media: attachMedia,
  subagent,
};

/** For a call that has been admitted, so its name is a script function's and its arguments fit the declaration. */
export function runFunction(name: string, args: JsonObject, scope: FunctionScope): ReturnType<Handler<FunctionName>> {
  return HANDLERS[name as FunctionName](args as never, scope);
}

/** The same for a function that only reads. */
export function readFunction(name: string, args: JsonObject, scope: ReadScope): Promise<Json> {
  return READERS[name as keyof typeof READERS](args as never, scope);
}
