import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { codeOf, UsageError } from "../../../core/errors.ts";
import type { ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { unmarkNumbers } from "../../../sandbox/long-integers.ts";
import { readMessages } from "./wire.ts";
import { tailOf } from "../../../core/text.ts";

const MAX_MESSAGE_MB = 64;
const STDERR_KEPT = 4000;

/**
 * Waits for its input to end, which also happens when the worker is killed. Then the process group in $1 gets a second
 * to leave by itself, and another after SIGTERM.
 */
const WATCHDOG = `read -r line
for signal in TERM KILL; do
  for tick in 1 2 3 4 5 6 7 8 9 10; do kill -0 "-$1" || exit 0; sleep 0.1; done
  kill "-$signal" "-$1"
done`;

/** Unlike the SDK's transport, this one ends a server's whole process group, even when the worker dies first. */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  /** The end of what it wrote to standard error. */
  errorOutput = "";

  readonly #server: ResolvedServer;
  /** The start of a line whose end has not come yet. */
  #unfinished = "";
  #child: ChildProcessWithoutNullStreams | undefined;
  #stop: (() => Promise<unknown>) | undefined;

  constructor(server: ResolvedServer) {
    this.#server = server;
  }

  async start(): Promise<void> {
    const { command = "", args, cwd, env } = this.#server;
    if (!existsSync(cwd)) throw new UsageError(`Its folder ${cwd} does not exist. Correct "cwd".`);
    const child = spawn(command, args, { cwd, env, detached: true });
    if (child.pid === undefined) {
      const code = codeOf((await once(child, "error"))[0]);
      const problem = code === "ENOENT" ? "was not found" : `cannot be run (${code})`;
      throw new UsageError(`Its command ${command} ${problem}. Install it, or correct "command".`);
    }
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "mcp-watchdog", String(child.pid)], {
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      detached: true,
    });
    const exited = new Promise((resolve) => child.once("exit", resolve));
    this.#child = child;
    this.#stop = () => {
      child.stdin.end();
      watchdog.stdin.end();
      return exited;
    };
    for (const part of [child, child.stdin, watchdog, watchdog.stdin]) {
      part.on("error", (error: Error) => this.onerror?.(error));
    }
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => this.#receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.errorOutput = tailOf(this.errorOutput + text, STDERR_KEPT);
    });
    child.once("exit", (code, signal) => {
      const end = (): void => this.#end(signal ? `it was ended by ${signal}` : `it exited with code ${code}`);
      // Its last output is still in the pipes, which a process that it started may hold open for ever.
      child.once("close", end);
      setTimeout(end, 500).unref();
    });
  }

  #receive(chunk: string): void {
    if (this.ending) return;
    const lines = chunk.split("\n");
    lines[0] = this.#unfinished + lines[0];
    if (lines[0].length > MAX_MESSAGE_MB * 1024 * 1024) {
      return this.#end(`it sent a message larger than the limit of ${MAX_MESSAGE_MB} MB`);
    }
    this.#unfinished = lines.pop() ?? "";
    // Lines that hold no message, such as a log's, are skipped.
    for (const message of lines.flatMap((line) => readMessages(line) ?? [])) {
      try {
        this.onmessage?.(parseJSONRPCMessage(message));
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }

  #end(reason: string): void {
    if (this.ending) return;
    this.ending = reason;
    void this.#stop?.();
    this.onclose?.();
  }

  /** A failed write is not reported here: the exit that follows it says more. */
  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(unmarkNumbers(serializeMessage(message)));
  }

  async close(): Promise<void> {
    this.#end("it was stopped");
    await this.#stop?.();
  }
}
