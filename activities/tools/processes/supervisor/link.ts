import { type ChildProcess, spawn } from "node:child_process";
import { isSystemVariable, pickVariables } from "../../../../core/host/environment/variables.ts";
import { builtFile } from "../../../../core/host/paths.ts";
import type { Answer, Launch, Report, Request } from "./protocol.ts";

const IDLE_MS = 30_000;

type Launched = Answer & {
  /** Resolves when the command has ended, or the supervisor is gone. */
  ended: Promise<void>;
};

/** A worker's connection to the supervisor that it started. One supervisor runs all its commands, so each starts quickly. */
class SupervisorLink {
  readonly #child: ChildProcess;
  readonly #requests = new Map<number, { answer(answer: Answer): void; end(): void }>();
  #serial = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor() {
    // It gets none of the worker's keys: its commands could read them from their parent.
    const env = pickVariables(process.env, (name) => isSystemVariable(name) || name === "NODE_EXTRA_CA_CERTS");
    const args = ["--max-semi-space-size=2", builtFile("activities/tools/processes/supervisor/main.js")];
    this.#child = spawn(process.execPath, args, {
      cwd: "/",
      env,
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    this.#child.on("message", (report: Report) => this.#receive(report));
    this.#child.on("error", (error) => this.#lose(error.message));
    this.#child.on("disconnect", () => this.#lose("its supervisor ended before it answered"));
    this.#child.unref();
    this.#child.channel?.unref();
  }

  get connected(): boolean {
    return this.#child.connected;
  }

  launch(launch: Launch): Promise<Launched> {
    clearTimeout(this.#idleTimer);
    const request: Request = { serial: this.#serial++, launch };
    return new Promise((resolve) => {
      const ended: Promise<void> = new Promise((end) => {
        this.#requests.set(request.serial, { answer: (answer) => resolve({ ...answer, ended }), end });
      });
      this.#child.send?.(request);
    });
  }

  close(): void {
    if (this.connected) this.#child.disconnect();
  }

  #receive(report: Report): void {
    const request = this.#requests.get(report.serial);
    if (report.kind !== "ended") request?.answer(report);
    if (report.kind === "started") return;
    request?.end();
    this.#requests.delete(report.serial);
    if (this.#requests.size === 0) this.#idleTimer = setTimeout(() => this.close(), IDLE_MS).unref();
  }

  #lose(reason: string): void {
    for (const serial of this.#requests.keys()) this.#receive({ serial, kind: "unanswered", reason });
  }
}

let link: SupervisorLink | undefined;

export function launchUnderSupervisor(launch: Launch): Promise<Launched> {
  if (!link?.connected) link = new SupervisorLink();
  return link.launch(launch);
}

/** The supervisor goes on until its commands have ended. */
export function releaseSupervisor(): void {
  link?.close();
}
