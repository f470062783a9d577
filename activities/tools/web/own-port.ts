import { listProcesses } from "../../../core/host/processes/index.ts";
import type { SessionContext } from "../../engine/tool.ts";

const LOOPBACK = new Set(["localhost", "127.0.0.1", "[::1]"]);

/** Whether a process that this session started listens at `url`. Such a request needs neither a rule nor an approval. */
export async function isOwnPort(url: URL, { folder }: SessionContext): Promise<boolean> {
  if (!LOOPBACK.has(url.hostname)) return false;
  const urls = (await listProcesses(folder)).flatMap((process) => process.urls);
  return urls.some((own) => new URL(own).port === url.port);
}
