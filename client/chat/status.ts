import { homedir } from "node:os";
import { visibleWidth } from "@earendil-works/pi-tui";
import { formatCost } from "../../core/format.ts";
import { oneLine, plural } from "../../core/text.ts";
import { NO_USAGE, totalTokens } from "../../core/usage.ts";
import type { Chat } from "./chat.ts";
import { bold, cyan, dim, hang, yellow } from "./style.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const SPINNER_MS = 100;

export function bannerRows({ outlook }: Chat, width: number): string[] {
  const home = homedir();
  const folder = `${outlook.workspace}/`.startsWith(`${home}/`)
    ? `~${outlook.workspace.slice(home.length)}`
    : undefined;
  return hang(
    [
      `${bold("Perdure")} ${dim(`in ${oneLine(folder ?? outlook.workspace, 300)}`)}`,
      dim("/help lists commands and keys · @ attaches a file · Ctrl-D leaves"),
    ],
    width,
    "",
  );
}

/** Between the conversation and the editor: prompts on their way, and what is going on. */
export function activityRows({ outbox, activity, canCancel, status }: Chat, now: number): string[] {
  const since = status?.runningSince;
  const waiting = outbox.map((prompt) => dim(`❯ ${oneLine(prompt, 200)}${since ? "  (queued)" : ""}`));
  if (!activity) return [...waiting, ""];
  const seconds = since ? Math.floor((now - Date.parse(since)) / 1000) : 0;
  const time = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const notes = [seconds > 0 && time, canCancel && "Esc cancels"].filter(Boolean).join(" · ");
  const spinner = SPINNER[Math.floor(now / SPINNER_MS) % SPINNER.length] ?? "";
  return ["", ...waiting, `${cyan(spinner)} ${activity}… ${dim(notes)}`];
}

/** Model, tokens and cost, and the session's id where there is room. A narrow window gets several rows. */
export function statusRows({ outlook, status }: Chat, width: number): string[] {
  const usage = status?.usage ?? NO_USAGE;
  const model = outlook.provider === "offline" ? "offline planner" : (outlook.model ?? "default model");
  const left = dim([oneLine(model), plural(totalTokens(usage), "token"), formatCost(usage.cost)].join(" · "));
  const state = status?.state === "paused" || status?.state === "waiting" ? `${yellow(status.state)} ` : "";
  const right = state + dim(status?.sessionId ?? "");
  const gap = width - visibleWidth(left) - visibleWidth(right);
  return gap > 1 ? [left + " ".repeat(gap) + right] : hang([left], width, "");
}
