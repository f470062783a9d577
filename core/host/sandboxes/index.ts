import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InTurns } from "../../by-key.ts";
import { messageOf, UsageError } from "../../errors.ts";
import { providerOf, type SandboxProviderName, type SandboxSettings } from "../../settings/processes.ts";
import { createOnce } from "../files/create-once.ts";
import { listFolder } from "../files/look.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import { type Environment, makePrivateFolder, sessionFolder } from "../paths.ts";
import { readRecord } from "../processes/records.ts";
import type { Needs, SandboxProvider, SandboxRecord, SessionSandbox } from "./contract.ts";
import { stopPreviews } from "./previews/links.ts";

const PROVIDERS: Record<SandboxProviderName, () => Promise<{ provider: SandboxProvider }>> = {
  os: () => import("./providers/os.ts"),
  container: () => import("./providers/container.ts"),
  daytona: () => import("./providers/daytona.ts"),
};

const SANDBOXES = "sandboxes";
const RECORD = "sandbox.json";

const random = (bytes: number): string => randomBytes(bytes).toString("hex");

export async function checkSandbox(settings: SandboxSettings, env: Environment): Promise<void> {
  await (await PROVIDERS[providerOf(settings)]()).provider.check(settings, env);
}

export function readSandboxRecord(folder: string): SandboxRecord | undefined {
  const stored = readRecord<Omit<SandboxRecord, "folder">>(join(folder, RECORD));
  return stored && { ...stored, folder };
}

/** A session and its subagents share one sandbox. One that changes its provider keeps the old sandbox until it is deleted. */
export function findRecord(home: string, rootId: string, provider: string): SandboxRecord | undefined {
  return readSandboxRecord(join(sessionFolder(home, rootId), SANDBOXES, provider));
}

function recordsOf(home: string, rootId: string): SandboxRecord[] {
  return listFolder(join(sessionFolder(home, rootId), SANDBOXES)).flatMap(
    (name) => findRecord(home, rootId, name) ?? [],
  );
}

export function ensureRecord(home: string, rootId: string, settings: SandboxSettings): SandboxRecord {
  const provider = providerOf(settings);
  const found = findRecord(home, rootId, provider);
  if (found) return found;
  const ownerFile = join(makePrivateFolder(join(home, SANDBOXES)), provider);
  createOnce(ownerFile, random(8));
  const record = { id: `perdure-${random(6)}`, provider, owner: readFileSync(ownerFile, "utf8"), secret: random(32) };
  const folder = makePrivateFolder(join(sessionFolder(home, rootId), SANDBOXES, provider));
  createOnce(join(folder, RECORD), JSON.stringify(record));
  return readSandboxRecord(folder) as SandboxRecord;
}

export async function openSandbox(record: SandboxRecord, env: Environment): Promise<SessionSandbox> {
  return (await PROVIDERS[record.provider]()).provider.open(record, env);
}

const wakings = new InTurns();

/** Calls that start together take turns here, so that only the first has anything to do. `furnish` fills a new one. */
export function wakeSandbox(
  record: SandboxRecord,
  sandbox: SessionSandbox,
  needs: Needs,
  furnish?: () => Promise<void>,
): Promise<void> {
  const wake = async (): Promise<void> => {
    const made = join(record.folder, "made");
    const existed = existsSync(made);
    const { isNew } = await sandbox.wake(needs);
    if (existed && !isNew) return;
    rmSync(made, { force: true });
    await furnish?.();
    writeFileSync(made, "");
    if (!existed) return;
    throw new UsageError(
      `The sandbox ${record.id} was removed from outside Perdure, with all that was installed or kept in it. ` +
        "A new one is ready, and this call did nothing. Set it up again, and repeat the call.",
    );
  };
  return wakings.run(record.id, wake);
}

/** Returns a warning for each that is left, since a provider that is out of reach must not keep a session from going. */
export async function destroySandboxes(home: string, rootId: string, env: Environment): Promise<string[]> {
  const warnings: string[] = [];
  for (const record of recordsOf(home, rootId)) {
    stopPreviews(record);
    try {
      await (await openSandbox(record, env)).destroy();
    } catch (error) {
      warnings.push(`The sandbox ${record.id} is left until "perdure gc" can reach it: ${messageOf(error)}`);
    }
    rmSync(join(record.folder, RECORD));
  }
  return warnings;
}

/** Destroys what this home made and no session of it has a record of. Only providers that it has used are asked. */
export async function sweepSandboxes(
  home: string,
  env: Environment,
): Promise<{ destroyed: string[]; warnings: string[] }> {
  const result = { destroyed: [] as string[], warnings: [] as string[] };
  for (const [name, load] of Object.entries(PROVIDERS)) {
    const owner = unlessMissing(() => readFileSync(join(home, SANDBOXES, name), "utf8"));
    if (!owner) continue;
    // Read only after the provider's list, by when each sandbox in it has its record.
    let kept: Set<string | undefined> | undefined;
    const isStray = (id: string): boolean =>
      !(kept ??= new Set(listFolder(sessionFolder(home, "")).map((root) => findRecord(home, root, name)?.id))).has(id);
    try {
      result.destroyed.push(...(await (await load()).provider.sweep(owner, isStray, env)));
    } catch (error) {
      result.warnings.push(`Could not look for stray sandboxes of the provider ${name}: ${messageOf(error)}`);
    }
  }
  return result;
}
