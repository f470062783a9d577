import { delimiter } from "node:path";
import { osSandboxProgram } from "../../../../core/host/processes/os-sandbox.ts";
import { realPath } from "../../../../core/host/files/real-path.ts";
import { isInside } from "../../../../core/policy/globs.ts";
import type { SessionContext } from "../../../engine/tool.ts";
import { relayShell } from "../relay.ts";
import type { Launch } from "../supervisor/protocol.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import { planConfinement } from "./plan.ts";
import { seatbeltArguments } from "./seatbelt.ts";

/** What to run so that `argv` runs in the OS sandbox. Throws if the sandbox is unavailable. */
export async function confine(
  { argv, cwd, env }: Pick<Launch, "argv" | "cwd" | "env">,
  session: SessionContext,
): Promise<string[]> {
  // PATH is searched outside the workspace only: a sandboxed command could put its own `bwrap` in `node_modules/.bin`.
  const folders = session.env.PATH?.split(delimiter).filter(
    (folder) => ![folder, realPath(folder)].some((path) => isInside(path, session.workspace)),
  );
  const program = await osSandboxProgram({ PATH: folders?.join(delimiter) });
  const plan = await planConfinement(session);
  const options = process.platform === "darwin" ? seatbeltArguments(plan) : bubblewrapArguments(plan, cwd);
  const { cpu_seconds, memory_mb, file_size_mb } = session.settings.sandbox;
  // `-d`, not `-v`: runtimes reserve far more address space than they use. A `ulimit` fails if a lower limit is set.
  const limits = [`-t ${cpu_seconds}`, `-d ${memory_mb * 1024}`, `-f ${file_size_mb * 2048}`, "-c 0"];
  const limited = `${limits.map((limit) => `ulimit ${limit} 2>/dev/null; `).join("")}exec "$@"`;
  return [program, ...options, ...relayShell(env), "-c", limited, "sh", ...argv];
}
