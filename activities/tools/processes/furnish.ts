import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { UsageError } from "../../../core/errors.ts";
import type { HostedGuest } from "../../../core/host/sandboxes/contract.ts";
import { quote } from "../../../core/host/sandboxes/shell.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { seesWorkspace } from "../../../core/policy/host-access.ts";
import { isSensitive } from "../../../core/policy/secrets.ts";
import type { CallContext, SessionContext } from "../../engine/tool.ts";
import { absolute, isFolderAt } from "../files/paths.ts";
import { glob } from "../files/search.ts";

export const MAX_COPIED_BYTES: number = 256 * 2 ** 20;

const BATCH_BYTES = 16 * 2 ** 20;
const BATCH_FILES = 200;
/** The files that came with a first prompt were saved on this machine, before there was a sandbox. */
const ATTACHED = "uploads/????????????/*";

/** Groups that are each small enough for one request. */
export function* inBatches<File extends { size: number }>(files: File[]): Generator<File[]> {
  const batch: File[] = [];
  for (const file of files) {
    const bytes = batch.reduce((sum, { size }) => sum + size, file.size);
    if (batch.length === BATCH_FILES || (batch.length > 0 && bytes > BATCH_BYTES)) yield batch.splice(0);
    batch.push(file);
  }
  if (batch.length > 0) yield batch;
}

/** Copies what `sandbox.copy` names into a new hosted sandbox, as far as `glob` finds it: no secrets, and no ignored files. */
export async function furnish(guest: HostedGuest, session: SessionContext): Promise<void> {
  if (!seesWorkspace(session)) return;
  const { workspace, settings } = session;
  const call = { ...session, overlay: undefined, signal: new AbortController().signal } as CallContext;
  const paths = new Set<string>();
  for (const named of [ATTACHED, ...settings.sandbox.copy]) {
    const pattern = isFolderAt(absolute(named, session)) ? `${named.replace(/\/$/, "")}/**` : named;
    const found = (await glob.run({ pattern, gitignore: named !== ATTACHED }, call)) as string[];
    if (found.length === 0 && named !== ATTACHED)
      throw new UsageError(
        `"${named}" in sandbox.copy matches no file in ${workspace} that may be copied. Correct it.`,
      );
    for (const path of found.map((each) => resolve(workspace, each)))
      if (isInside(path, workspace) && !isSensitive(path)) paths.add(path);
  }
  const files = await Promise.all(Array.from(paths, async (path) => ({ path, ...(await stat(path)) })));
  if (files.reduce((sum, { size }) => sum + size, 0) > MAX_COPIED_BYTES)
    throw new UsageError(
      `sandbox.copy names over ${MAX_COPIED_BYTES / 2 ** 20} MB. Name less, and have the sandbox fetch the rest.`,
    );
  for (const batch of inBatches(files)) {
    await guest.upload(await Promise.all(batch.map(async ({ path }) => ({ path, bytes: await readFile(path) }))));
    const programs = batch.filter(({ mode }) => mode & 0o100).map(({ path }) => path);
    if (programs.length > 0) await guest.exec(`chmod +x ${quote(...programs)}`);
  }
}
