// A sandbox's preview links are served by a detached process of its own, so they need no worker. It starts when a link is
// first asked for, and ends with the sandbox.
import { createHmac } from "node:crypto";
import { join } from "node:path";
import { SharedWork } from "../../../by-key.ts";
import { builtFile } from "../../paths.ts";
import { isAlive, type ProcessIdentity } from "../../processes/identity.ts";
import { readRecord } from "../../processes/records.ts";
import type { SandboxRecord, SessionSandbox } from "../contract.ts";
import { startDetached } from "../shell.ts";

export type Link = { port: number; url: string };

export type PreviewServer = { port: number; server: ProcessIdentity };

export const previewFile = ({ folder }: SandboxRecord): string => join(folder, "previews.json");

/** A name that only those who are given it can know. */
export function secretName({ secret }: SandboxRecord, subject: string): string {
  return createHmac("sha256", secret).update(subject).digest("hex").slice(0, 32);
}

export const keyOf = (record: SandboxRecord, port: number): string => `${port}-${secretName(record, `port ${port}`)}`;

const starting = new SharedWork<number>();

async function startServer({ folder }: SandboxRecord): Promise<number> {
  const args = ["--max-semi-space-size=2", builtFile("core/host/sandboxes/previews/main.js"), folder];
  const port = await startDetached([process.execPath, ...args], {});
  if (!port) throw new Error("The server of the sandbox's preview links did not start.");
  return port;
}

async function serverPort(record: SandboxRecord): Promise<number> {
  const last = readRecord<PreviewServer>(previewFile(record));
  if (last && isAlive(last.server)) return last.port;
  return starting.run(record.id, () => startServer(record));
}

export async function linksTo(record: SandboxRecord, sandbox: SessionSandbox, ports: number[]): Promise<Link[]> {
  const urlOf = async (port: number): Promise<string> =>
    "link" in sandbox ? sandbox.link(port) : `http://127.0.0.1:${await serverPort(record)}/${keyOf(record, port)}/`;
  return Promise.all(ports.map(async (port) => ({ port, url: await urlOf(port) })));
}

/** Makes the links that were given out before the sandbox last stopped work again. */
export async function resumePreviews(record: SandboxRecord): Promise<void> {
  if (readRecord(previewFile(record))) await serverPort(record);
}

export function stopPreviews(record: SandboxRecord): void {
  const last = readRecord<PreviewServer>(previewFile(record));
  if (last && isAlive(last.server)) process.kill(last.server.pid);
}
