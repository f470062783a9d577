// Files through which one command and the worker talk. They need no network, and outlive both ends.
import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../../errors.ts";
import { realPath } from "../files/real-path.ts";
import { makePrivateFolder } from "../paths.ts";
import type { ProcessRef } from "../processes/records.ts";
import type { HostedGuest, SandboxRecord, SessionSandbox } from "./contract.ts";
import { LASTING } from "./guest/commands.ts";
import { secretName } from "./previews/links.ts";
import { quote } from "./shell.ts";

export interface Channel {
  /** In the command, the file `name` is at this text followed by `name`. It should write by renaming. */
  prefix: string;
  /** Set if the files have a folder of their own on this machine, which the command must be given. */
  folder?: string;
  /** Undefined while there is no such file. */
  read(name: string): Promise<Buffer | undefined>;
  /** The file appears whole. */
  write(name: string, bytes: Buffer): Promise<void>;
  /** Removes every file. */
  close(): Promise<void>;
}

const MAX_FILE_BYTES = 128 * 1024 * 1024;

export const channelsFolder = ({ folder }: SandboxRecord): string => join(realPath(folder), "channels");

/** The same one each time, for one command. Without `inside`, the command runs in no sandbox. */
export function channelOf(ref: ProcessRef, inside?: { record: SandboxRecord; sandbox: SessionSandbox }): Channel {
  if (!inside || "confine" in inside.sandbox) {
    const folder = realPath(makePrivateFolder(join(ref.sessionFolder, "channels", ref.id)));
    return { ...localFiles(`${folder}/channel.`), folder, close: () => rm(folder, { recursive: true, force: true }) };
  }
  const name = `${secretName(inside.record, `channel ${ref.id}`)}.`;
  if ("upload" in inside.sandbox) return hostedFiles(inside.sandbox, `${LASTING}/channels/${name}`);
  // No folder below the mount's own, since a command could swap that for a link to anywhere on this machine.
  return localFiles(join(channelsFolder(inside.record), name));
}

function hostedFiles(guest: HostedGuest, prefix: string): Channel {
  return {
    prefix,
    async read(name) {
      const file = quote(prefix + name);
      const said = await guest.exec(
        `[ ! -f ${file} ] || { echo found; head -c ${MAX_FILE_BYTES + 1} ${file} | base64; }`,
      );
      const bytes = said ? Buffer.from(said.slice("found".length), "base64") : undefined;
      if (bytes && bytes.length > MAX_FILE_BYTES) throw unfit(name);
      return bytes;
    },
    async write(name, bytes) {
      const staged = prefix + randomUUID();
      await guest.upload([{ path: staged, bytes }]);
      await guest.exec(`[ ! -f ${staged} ] || mv -f ${staged} ${quote(prefix + name)}`);
    },
    close: async () => void (await guest.exec(`rm -f ${prefix}*`)),
  };
}

function unfit(name: string): Error {
  return new Error(`The command's message ${name} is not a file of at most ${MAX_FILE_BYTES / 2 ** 20} MB.`);
}

function localFiles(prefix: string): Channel {
  return {
    prefix,
    async read(name) {
      // The command can put a link or a FIFO there.
      const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
      const file = await open(prefix + name, flags).catch((error) =>
        codeOf(error) === "ENOENT" ? undefined : Promise.reject(error),
      );
      if (!file) return undefined;
      try {
        const stats = await file.stat();
        if (stats.isFile() && stats.size <= MAX_FILE_BYTES) return await file.readFile();
        throw unfit(name);
      } finally {
        await file.close();
      }
    },
    async write(name, bytes) {
      const staged = prefix + randomUUID();
      await writeFile(staged, bytes, { flag: "wx" });
      await rename(staged, prefix + name);
    },
    async close() {
      const names = await readdir(dirname(prefix)).catch(() => []);
      for (const name of names.filter((each) => each.startsWith(basename(prefix))))
        await rm(join(dirname(prefix), name), { force: true }).catch(() => {});
    },
  };
}
