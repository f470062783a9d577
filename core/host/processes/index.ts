import { previewUrls } from "./ports.ts";
import { indexed, type ProcessRef, readStart, type StartRecord } from "./records.ts";
import { exitCodeOf, handleStateOf, pidsOf, type ProcessStatus, stopCommand, stopReasonOf } from "./state.ts";

export type ProcessInfo = {
  id: string;
  command: string;
  /** Also `running` while only something that the command left in the background runs. */
  status: ProcessStatus;
  exitCode: number | null;
  /** One for each port that it listens on. */
  urls: string[];
};

/** What runs now, and every command that outlasted its call, oldest first. */
export async function listProcesses(sessionFolder: string): Promise<ProcessInfo[]> {
  const ids = [...indexed(sessionFolder, "live"), ...indexed(sessionFolder, "cursors")];
  return Promise.all(
    commandsOf(sessionFolder, ids).map(async ({ ref, start }) => {
      const state = handleStateOf(ref, start);
      const pids = pidsOf(ref, start);
      // The supervisor records a stopped command's end a moment after its last process is gone.
      const status = (state.status === "running" && pids.length === 0 && stopReasonOf(ref)) || state.status;
      const urls = await previewUrls(pids);
      return { id: ref.id, command: start.command, status, exitCode: exitCodeOf(state), urls };
    }),
  );
}

export async function stopProcesses(sessionFolder: string): Promise<void> {
  const commands = commandsOf(sessionFolder, indexed(sessionFolder, "live"));
  await Promise.all(commands.map(({ ref, start }) => stopCommand(ref, start, "stopped")));
}

function commandsOf(sessionFolder: string, ids: string[]): { ref: ProcessRef; start: StartRecord }[] {
  return [...new Set(ids)]
    .flatMap((id) => {
      const ref = { sessionFolder, id };
      const start = readStart(ref);
      return start && !("fenced" in start) ? { ref, start } : [];
    })
    .sort((a, b) => a.start.startedAt - b.start.startedAt);
}
