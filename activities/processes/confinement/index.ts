import { osSandboxProgram } from "../../../core/host/processes/os-sandbox.ts";
import type { SessionContext } from "../../tools/tool.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import { planConfinement } from "./plan.ts";
import { seatbeltArguments } from "./seatbelt.ts";

/** What to run so that `argv` runs in the OS sandbox. Throws if the sandbox is unavailable. */
export async function confine(argv: string[], cwd: string, session: SessionContext): Promise<string[]> {
  const program = await osSandboxProgram(session.env);
  const plan = await planConfinement(session);
  const options = process.platform === "darwin" ? seatbeltArguments(plan) : bubblewrapArguments(plan, cwd);
  const { cpu_seconds, memory_mb, file_size_mb } = session.settings.sandbox;
  // Limits data, not address space, of which runtimes reserve far more than they use. One fails where a lower holds.
  const limits = [`-t ${cpu_seconds}`, `-d ${memory_mb * 1024}`, `-f ${file_size_mb * 2048}`, "-c 0"];
  const limited = `${limits.map((limit) => `ulimit ${limit} 2>/dev/null; `).join("")}exec "$@"`;
  return [program, ...options, "/bin/sh", "-c", limited, "sh", ...argv];
}
