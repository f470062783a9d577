import { execFile } from "node:child_process";
import { readdir, readFile, readlink } from "node:fs/promises";
import { HAS_PROC } from "./identity.ts";

/** `host` is an IPv4 address, or `localhost` for a wildcard or IPv6 address. */
type Listener = { host: string; port: number };

const LISTENING = "0A";

/** A URL for each TCP port that one of the processes listens on. */
export async function previewUrls(pids: number[]): Promise<string[]> {
  if (pids.length === 0) return [];
  const listeners = await (HAS_PROC ? listenersFromProc(pids) : listenersFromLsof(pids));
  const byPort = new Map(listeners.toSorted((a, b) => a.port - b.port).map(({ host, port }) => [port, host]));
  return Array.from(byPort, ([port, host]) => `http://${host === "0.0.0.0" ? "localhost" : host}:${port}/`);
}

async function listenersFromProc(pids: number[]): Promise<Listener[]> {
  const openFiles = new Set((await Promise.all(pids.map(openFilesOf))).flat());
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "utf8").catch(() => "")),
  );
  return tables
    .flatMap((table) => table.split("\n"))
    .flatMap((line) => {
      const [, local = "", , state, , , , , , inode] = line.trim().split(/\s+/);
      if (state !== LISTENING || !openFiles.has(`socket:[${inode}]`)) return [];
      const [address = "", port = ""] = local.split(":");
      const host = address.length === 8 ? Buffer.from(address, "hex").reverse().join(".") : "localhost";
      return { host, port: Number.parseInt(port, 16) };
    });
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
