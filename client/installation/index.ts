import { type ChildProcess, spawn } from "node:child_process";
import { statSync } from "node:fs";
import { UsageError } from "../../core/errors.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { builtFile, type Environment, homeOf } from "../../core/host/paths.ts";
import { namesTemporalServer, withStackAddress } from "../../core/host/temporal.ts";
import { distrustFolder, trustFolder } from "../../core/host/files/trusted-folders.ts";
import type { Check } from "../stack/doctor/index.ts";
import { ensureStack, type StackStatus, stackStatus, stopStack } from "../stack/index.ts";
import type { ExtensionOptions, ExtensionReport } from "./extensions.ts";
import type { LoginOptions } from "./login.ts";
import type { ConfiguredServer, ServerOptions } from "./mcp-servers.ts";
import type { JsonObject } from "../../core/json.ts";
import { z } from "zod";
import { checkOptions, userName } from "../../core/options.ts";
import type { Fields } from "../options.ts";

/** The flags of `perdure worker`. */
interface WorkerProcessOptions {
  taskQueue?: string;
  concurrency?: number;
  drainSeconds?: number;
  port?: number;
  host?: string;
}

const text = z.string();
const amount = z.number().min(0);
const place = { workspace: text, configFile: text };

const WORKER_OPTIONS = {
  taskQueue: text,
  concurrency: amount,
  drainSeconds: amount,
  port: amount,
  host: text,
} satisfies Fields<WorkerProcessOptions>;
const SERVER_OPTIONS = { workspace: text, scope: z.enum(["project", "user"]) } satisfies Fields<ServerOptions>;
const LOGIN_OPTIONS = {
  ...place,
  mcpConfig: text,
  user: userName,
  showPage: z.function(),
} satisfies Fields<LoginOptions>;
const EXTENSION_OPTIONS = { ...place, name: text } satisfies Fields<ExtensionOptions>;

/** Perdure's set-up on this machine. It opens no store, so it also works where that is what is broken. */
export class Installation {
  readonly home: string;
  readonly #env: Environment;

  /** @internal */
  constructor(env: Environment) {
    this.#env = env;
    this.home = homeOf(env);
  }

  /** Starts the local Temporal server and worker. */
  async up(): Promise<StackStatus> {
    await ensureStack(this.#env);
    return this.status();
  }

  /** Stops them. Sessions go on at the next start. */
  async down(): Promise<StackStatus> {
    await stopStack(this.#env);
    return this.status();
  }

  status(): Promise<StackStatus> {
    return stackStatus(this.#env);
  }

  /** Checks the set-up. Each check that fails says how to repair it. */
  async doctor(): Promise<Check[]> {
    const env = this.#env;
    const [{ diagnose }, { loadSettings }] = await Promise.all([
      import("../stack/doctor/index.ts"),
      import("../config/index.ts"),
    ]);
    return diagnose(env, async () => (await loadSettings({ workspace: process.cwd(), env })).settings.sandbox);
  }

  /** Starts a worker that writes to this process's output, and stops when this process ends. */
  async spawnWorker(options: WorkerProcessOptions = {}): Promise<ChildProcess> {
    checkOptions(WORKER_OPTIONS, options);
    const stack = namesTemporalServer(this.#env) ? undefined : await ensureStack(this.#env);
    const env = withStackAddress(this.#env, stack?.temporalAddress);
    const args = [builtFile("worker/main.js"), JSON.stringify(options)];
    // The channel closes even if this process is killed, which is how the worker notices.
    return spawn(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit", "ipc"] });
  }

  /** Lets a project's own configuration and extensions take full effect, or takes that back. */
  trust(path: string, options: { revoke?: boolean } = {}): { folder: string; trusted: boolean } {
    const folder = realPath(path);
    const trusted = !checkOptions({ revoke: z.boolean() }, options).revoke;
    if (trusted && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw new UsageError(`There is no folder ${folder}. Name the project's folder.`);
    (trusted ? trustFolder : distrustFolder)(this.home, folder);
    return { folder, trusted };
  }

  /** The MCP servers in the user's and the project's files. It starts none. */
  async mcpServers(options: ServerOptions = {}): Promise<ConfiguredServer[]> {
    return (await import("./mcp-servers.ts")).listServers(this.home, checkOptions(SERVER_OPTIONS, options));
  }

  /** Writes a server, as the setting `mcp_servers` takes it, to the workspace's `.mcp.json` or the user's configuration. */
  async addMcpServer(
    name: string,
    server: JsonObject,
    options: ServerOptions = {},
  ): Promise<{ server: ConfiguredServer; warnings: string[] }> {
    return (await import("./mcp-servers.ts")).addServer(this.home, name, server, checkOptions(SERVER_OPTIONS, options));
  }

  /** Of several servers with this name, it removes the one whose file wins. */
  async removeMcpServer(name: string, options: ServerOptions = {}): Promise<ConfiguredServer> {
    return (await import("./mcp-servers.ts")).removeServer(this.home, name, checkOptions(SERVER_OPTIONS, options));
  }

  /** Logs in to a remote MCP server with OAuth. */
  async logIn(server: string, options: LoginOptions): Promise<void> {
    return (await import("./login.ts")).logInTo(this.#env, server, checkOptions(LOGIN_OPTIONS, options));
  }

  /** Loads each extension in this process, and says what it adds or why it is broken. */
  async extensions(options: ExtensionOptions = {}): Promise<ExtensionReport[]> {
    return (await import("./extensions.ts")).reportExtensions(this.#env, checkOptions(EXTENSION_OPTIONS, options));
  }

  /** Installs or upgrades an npm package: a name, tarball, folder or git URL. */
  async installExtension(spec: string): Promise<ExtensionReport> {
    return (await import("./extensions.ts")).installExtension(this.home, spec);
  }

  async removeExtension(name: string): Promise<void> {
    return (await import("./extensions.ts")).removeExtension(this.#env, name);
  }
}
