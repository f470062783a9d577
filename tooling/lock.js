import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { NOTES, ROOT } from "./files.js";

/** A holder touches its ticket every second. One this old was left by a process whose pid is in use again. */
const ABANDONED_MS = 60_000;

function isLive(folder, ticket) {
  try {
    process.kill(Number(ticket), 0);
    return Date.now() - statSync(join(folder, ticket)).mtimeMs < ABANDONED_MS;
  } catch {
    return false;
  }
}

/**
 * Runs `work` while no other process does the work of this name. Each puts down a ticket and then looks for others',
 * so of two that race at least one sees the other and steps back. Nothing is installed yet, so this has no library.
 */
export async function withLock(name, work) {
  const folder = join(ROOT, NOTES, `${name}-lock`);
  const own = String(process.pid);
  const putDown = () => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, own), own);
  };
  const takeBack = () => rmSync(join(folder, own), { force: true });
  for (let attempt = 0; ; attempt++) {
    putDown();
    if (!readdirSync(folder).some((ticket) => ticket !== own && isLive(folder, ticket))) break;
    takeBack();
    if (attempt === 10) console.error(`Waiting for another command to finish the ${name}…`);
    await delay(50 + Math.random() * 200);
  }
  const heartbeat = setInterval(putDown, 1000);
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    takeBack();
  }
}
