// Where a session's commands run. A provider is one file in providers/, named in index.ts and in the settings.
import type { Duplex, Readable } from "node:stream";
import type { SandboxProviderName, SandboxSettings } from "../../settings/processes.ts";
import type { Environment } from "../paths.ts";

/** It is on disk before its sandbox is made, so a retry makes the same one, and a sandbox with no record is a stray. */
export interface SandboxRecord {
  /** Also the sandbox's name at its provider, which takes each name only once. */
  id: string;
  provider: SandboxProviderName;
  /** The same for all sandboxes of one home. */
  owner: string;
  /** Preview links and channels are named from it. */
  secret: string;
  /** Holds the record, and whatever else the provider must remember. */
  folder: string;
}

/** `pinned` is a writable folder that cannot be renamed, since a protected file in it would then escape its rule. */
export type Access = "writable" | "pinned" | "read-only" | "hidden";

export type Place = { path: string; access: Access; isFolder: boolean };

/** What the next command needs of its sandbox. */
export interface Needs {
  settings: SandboxSettings;
  /** Each has the same path in the sandbox as here. Outermost first, so that each overrides those before it. */
  places: Place[];
  /** A command has just failed to start, so what the provider remembers of the sandbox may be out of date. */
  recheck?: boolean;
}

/** What a command of the `os` provider sees. All but its places and its temporary folder is read-only. */
export type Confinement = { places: Place[]; temp: string; network: boolean };

type SandboxState = "running" | "stopped" | "missing";

interface Lifecycle {
  state(): Promise<SandboxState>;
  /** Makes or starts the sandbox, if need be. It stops by itself once it has been idle for `settings.idle_minutes`. */
  wake(needs: Needs): Promise<{ isNew: boolean }>;
  /** Does nothing if it is gone. */
  destroy(): Promise<void>;
}

/** A connection to a port on the sandbox's own loopback. Perdure serves the preview links. */
type Connect = (port: number) => Duplex;

/** Its commands are processes of this machine. */
export interface LocalSandbox extends Lifecycle {
  /** What to run in place of the command. It is `isolated` if only `connect` reaches its ports. */
  confine(
    command: { argv: string[]; cwd: string; env: Record<string, string> },
    needs: Needs,
  ): Promise<{ argv: string[]; isolated: boolean }>;
  connect: Connect;
}

/** A script that is ready in a guest, and has run nothing yet. Its streams end when it does, or when it is out of reach. */
export interface HeldScript {
  stdout: Readable;
  stderr: Readable;
  release(): void;
  abandon(): void;
}

/** A Linux system of its own, which needs only `sh`, `setsid` and the basic file programs. guest/ does the rest. */
export interface Guest extends Lifecycle {
  /** Runs a short `sh` script, which is safe to repeat, and gives what it printed. An `UnavailableError` may pass. */
  exec(script: string): Promise<string>;
  /** Readies the script of the command `id`. Once released, it runs at most once. */
  hold(id: string, script: string): Promise<HeldScript>;
}

/** It mounts its places from this machine. */
export interface MountedGuest extends Guest {
  connect: Connect;
}

/** It has its own copy of each place. */
export interface HostedGuest extends Guest {
  /** Undefined for a file that cannot be read. */
  download(paths: string[]): Promise<(Buffer | undefined)[]>;
  /** Makes missing folders. */
  upload(files: { path: string; bytes: Buffer }[]): Promise<void>;
  /** An address that only those who are given it can use. */
  link(port: number): Promise<string>;
}

export type SessionSandbox = LocalSandbox | MountedGuest | HostedGuest;

export interface SandboxProvider {
  /** Throws a `UsageError` that says what is missing. It makes nothing. */
  check(settings: SandboxSettings, env: Environment): Promise<void>;
  open(record: SandboxRecord, env: Environment): SessionSandbox;
  /** Destroys the owner's sandboxes that `isStray` names, and returns their ids. */
  sweep(owner: string, isStray: (id: string) => boolean, env: Environment): Promise<string[]>;
}
