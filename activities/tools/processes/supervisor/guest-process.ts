import { readToExit } from "../../../../core/host/sandboxes/guest/exit-marker.ts";
import { openSandbox, readSandboxRecord } from "../../../../core/host/sandboxes/index.ts";
import type { GatedProcess } from "./gated-process.ts";
import type { GuestScript, Launch } from "./protocol.ts";

/** Its streams end when the last of its processes has. */
export async function holdInGuest({ ref, sandbox, script, env }: Launch & GuestScript): Promise<GatedProcess> {
  const record = readSandboxRecord(sandbox ?? "");
  const guest = record && (await openSandbox(record, env));
  if (!guest || !("hold" in guest)) throw new Error("its session has been deleted");
  const held = await guest.hold(ref.id, script);
  const [stdout, stderr] = [readToExit(held.stdout, ref.id), readToExit(held.stderr, ref.id)];
  const exitCode = Promise.all([stdout.exitCode, stderr.exitCode]).then(([code]) => code);
  return { ...held, stdout: stdout.output, stderr: stderr.output, exitCode };
}
