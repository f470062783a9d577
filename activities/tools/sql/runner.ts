import { type ChildProcess, fork } from "node:child_process";
import { builtFile } from "../../../core/host/paths.ts";
import type { Member } from "../files/pool.ts";
import { TransientError } from "../../engine/tool.ts";
import type { Reply, Request } from "./database.ts";

/** A child process that runs one request at a time. Killing it is the only way to stop a query. */
export class Runner implements Member {
  alive = true;
  private pending: { resolve(reply: Reply): void; reject(error: Error): void } | undefined;
  private readonly child: ChildProcess = fork(builtFile("activities/tools/sql/child.js"), [String(process.pid)], {
    execArgv: [],
    env: { TMPDIR: process.env.TMPDIR },
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });

  constructor() {
    const fail = (cause: string): void => {
      this.stop();
      this.pending?.reject(new TransientError(`The SQLite process ended (${cause}).`, { beforeEffect: false }));
    };
    this.child.on("message", (reply: Reply) => this.pending?.resolve(reply));
    this.child.on("error", (error) => fail(error.message));
    this.child.on("exit", (code, signal) => fail(signal ?? `exit code ${code}`));
    this.child.channel?.unref();
  }

  stop(): void {
    this.alive = false;
    this.child.kill("SIGKILL");
  }

  async send(request: Request): Promise<Reply> {
    // Only a busy runner keeps the worker's event loop alive.
    this.child.ref();
    try {
      return await new Promise<Reply>((resolve, reject) => {
        this.pending = { resolve, reject };
        this.child.send(request);
      });
    } finally {
      this.pending = undefined;
      this.child.unref();
    }
  }
}
