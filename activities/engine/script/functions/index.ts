import { attachMedia } from "./attach-media.ts";
import { previousResults } from "./previous-results.ts";
import type { ScriptFunction } from "./script-function.ts";
import { searchTools } from "./search-tools.ts";
import { subagent } from "./subagent.ts";
import { valueFunctions } from "./values.ts";
import { askUser, sleep } from "./waits.ts";

export const scriptFunctions: ScriptFunction[] = [
  sleep,
  ...valueFunctions,
  askUser,
  attachMedia,
  previousResults,
  searchTools,
  subagent,
];
