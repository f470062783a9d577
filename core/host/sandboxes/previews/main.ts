// The process that serves one sandbox's preview links. It prints its port, which stays the same for as long as it is free.
import { once } from "node:events";
import { existsSync, writeSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { identify } from "../../processes/identity.ts";
import { readRecord, writeRecord } from "../../processes/records.ts";
import { openSandbox, readSandboxRecord } from "../index.ts";
import { previewFile, type PreviewServer } from "./links.ts";
import { createPreviewProxy } from "./proxy.ts";

const CHECK_MS = 30_000;

process.title = "perdure-previews";

const record = readSandboxRecord(process.argv[2] ?? "");
const sandbox = record && (await openSandbox(record, {}));
if (record && sandbox && "connect" in sandbox) {
  const proxy = createPreviewProxy(record, sandbox.connect);
  const listen = (port = 0): Promise<unknown> => once(proxy.listen(port, "127.0.0.1"), "listening");
  await listen(readRecord<PreviewServer>(previewFile(record))?.port).catch(() => listen());
  const { port } = proxy.address() as AddressInfo;
  writeRecord(previewFile(record), { port, server: identify(process.pid) });
  writeSync(1, String(port));
  // The app writes the replies, and one that cannot be passed on must not end the other links.
  process.on("uncaughtException", () => {});
  do await delay(CHECK_MS);
  while (existsSync(record.folder) && (await sandbox.state().catch(() => "running")) === "running");
}
process.exit();
