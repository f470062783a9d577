import { execFile } from "node:child_process";
import { readdir, readFile, readlink } from "node:fs/promises";
import { HAS_PROC } from "./identity.ts";

/** `host` is an IPv4 address, or `localhost` for a wildcard or IPv6 address. */
type Listener = { host: string; port: number };

const LISTENING = "0A";

/** The TCP ports that the processes listen on. An `isolated` command has a network that is not this machine's. */
export async function listenersOf(pids: number[], isolated: boolean): Promise<Listener[]> {
  if (pids.length === 0) return [];
  if (!HAS_PROC) return onePerPort(await listenersFromLsof(pids));
  const openFiles = new Set((await Promise.all(pids.map(openFilesOf))).flat());
  const paths = (isolated ? pids : ["self"]).flatMap((pid) => [`/proc/${pid}/net/tcp`, `/proc/${pid}/net/tcp6`]);
  const tables = await Promise.all(paths.map((path) => readFile(path, "utf8").catch(() => "")));
  return listenersIn(tables.join("\n"), openFiles);
}

export const urlOf = ({ host, port }: Listener): string => `http://${host === "0.0.0.0" ? "localhost" : host}:${port}/`;

/** Reads Linux's tables of sockets, for those among `openFiles`. */
export function listenersIn(tables: string, openFiles: ReadonlySet<string>): Listener[] {
  const listeners = tables.split("\n").flatMap((line) => {
    const [, local = "", , state, , , , , , inode] = line.trim().split(/\s+/);
    if (state !== LISTENING || !openFiles.has(`socket:[${inode}]`)) return [];
    const [address = "", port = ""] = local.split(":");
    const host = address.length === 8 ? Buffer.from(address, "hex").reverse().join(".") : "localhost";
    return { host, port: Number.parseInt(port, 16) };
  });
  return onePerPort(listeners);
}

function onePerPort(listeners: Listener[]): Listener[] {
  return [...new Map(listeners.map((each) => [each.port, each])).values()].sort((a, b) => a.port - b.port);
}

async function openFilesOf(pid: number): Promise<string[]> {
  const descriptors = await readdir(`/proc/${pid}/fd`).catch(() => []);
  return Promise.all(descriptors.map((descriptor) => readlink(`/proc/${pid}/fd/${descriptor}`).catch(() => "")));
}

export async function listenersFromLsof(pids: number[]): Promise<Listener[]> {
  const args = ["-nP", "-a", "-p", pids.join(","), "-iTCP", "-sTCP:LISTEN", "-Fn"];
  const options = { env: { PATH: "/usr/sbin:/usr/bin" }, timeout: 5000 };
  // lsof also fails when it merely finds nothing.
  const output = await new Promise<string>((resolve) => execFile("lsof", args, options, (_, text) => resolve(text)));
  return Array.from(output.matchAll(/^n(?:([\d.]+)|.+):(\d+)$/gm), ([, host = "localhost", port]) => ({
    host,
    port: Number(port),
  }));
}
