// Bubblewrap on Linux and Seatbelt on macOS. Each command is confined by itself. With the network off on Linux, they all
// join the network of one small process, the holder, so that they reach each other's ports and a preview can too.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../files/real-path.ts";
import { type Environment, makePrivateFolder } from "../../paths.ts";
import { identify, isAlive, type ProcessIdentity } from "../../processes/identity.ts";
import { osSandboxProgram } from "../../processes/os-sandbox.ts";
import { findProgram } from "../../processes/programs.ts";
import { readRecord, writeRecord } from "../../processes/records.ts";
import { relayShell } from "../../processes/relay.ts";
import type { LocalSandbox, Needs, SandboxProvider, SandboxRecord } from "../contract.ts";
import { connectThrough, DEFAULT_MEMORY_MB, limitProcess, startDetached, untilIdle } from "../shell.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import { seatbeltArguments } from "./seatbelt.ts";

type Holder = { process: ProcessIdentity; enter: string[] };

/** From the record's folder. */
const SESSION_TEMP = "../../tmp";
const SYSTEM = { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" };

/** The holder's parent, bubblewrap, stays outside its network. */
const NETWORK_IN_USE =
  "for each in /proc/[0-9]*; do [ $each != /proc/$$ ] && [ $each/ns/net -ef /proc/$$/ns/net ] && return; done; false";

function open({ folder }: SandboxRecord, env: Environment): LocalSandbox {
  const [holderFile, usedMark] = [join(folder, "holder.json"), join(folder, "used")];
  const holder = (): Holder | undefined => {
    const last = readRecord<Holder>(holderFile);
    return last && isAlive(last.process) ? last : undefined;
  };

  /** Where a bubblewrap that is setuid may make no user namespace, there is no holder: each command has its own network. */
  async function startHolder({ settings }: Needs): Promise<void> {
    const nsenter = findProgram("nsenter", SYSTEM);
    if (!nsenter) return;
    const script = `echo $$; exec >/dev/null; ${untilIdle(settings, NETWORK_IN_USE)}`;
    const args = ["--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "/bin/sh", "-c", script, "sh", usedMark];
    const started = identify(await startDetached([await osSandboxProgram(env), ...args], SYSTEM));
    const enter = [nsenter, "--target", `${started?.pid}`, "--user", "--net", "--preserve-credentials"];
    if (started) writeRecord(holderFile, { process: started, enter });
  }

  return {
    state: async () => (holder() ? "running" : "stopped"),
    async wake(needs) {
      writeFileSync(usedMark, "");
      if (process.platform === "linux" && !needs.settings.network && !holder()) await startHolder(needs);
      return { isNew: false };
    },
    async destroy() {
      const running = holder();
      if (running) process.kill(running.process.pid, "SIGKILL");
    },
    async confine({ argv, cwd, env: variables }, { settings, places }) {
      const program = await osSandboxProgram(env);
      const temp = realPath(makePrivateFolder(join(folder, SESSION_TEMP)));
      const enter = settings.network ? undefined : holder()?.enter;
      const plan = { places, temp, network: settings.network || enter !== undefined };
      const options = process.platform === "darwin" ? seatbeltArguments(plan) : bubblewrapArguments(plan, cwd);
      // `-d`, not `-v`: runtimes reserve far more address space than they use.
      const limits = limitProcess(settings, `-d ${(settings.memory_mb ?? DEFAULT_MEMORY_MB) * 1024}`);
      const limited = [...relayShell(variables), "-c", `${limits}exec "$@"`, "sh", ...argv];
      return { argv: [...(enter ?? []), program, ...options, ...limited], isolated: enter !== undefined };
    },
    connect: (port) => connectThrough(holder()?.enter ?? ["false"], port, SYSTEM),
  };
}

export const provider: SandboxProvider = {
  check: async (_, env) => void (await osSandboxProgram(env)),
  open,
  // A holder ends by itself once its session's folder is gone.
  sweep: async () => [],
};
