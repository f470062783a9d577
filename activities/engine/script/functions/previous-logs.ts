import { ToolError } from "../../tool.ts";
import type { Reader } from "./handler.ts";

export const previousLogs: Reader<"previous_logs"> = async (_, { step }) => {
  const { cutLogs } = step.checkpoint;
  if (cutLogs === undefined) throw new ToolError("no script's logs have been cut, so you have seen them all.");
  return step.get<string>(cutLogs);
};
