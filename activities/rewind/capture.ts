import { execFile } from "node:child_process";
import { existsSync, linkSync, renameSync } from "node:fs";
import type { Repository } from "../../core/host/history/repository.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { type Notes, readable, type Scan, scanWorkspace } from "./scan.ts";
import { stampsOf } from "./stamps.ts";

// A snapshot is a commit with no parent. Its message holds its notes.

export const zeroEnded = (items: string[]): string => items.map((item) => `${item}\0`).join("");

/** Reads only the files whose size or times have changed since the last snapshot of this workspace. */
export async function captureWorkspace(repository: Repository, home: string): Promise<string> {
  // Rounded up, because files' times have fractions.
  const startedAt = Date.now() + 1;
  await repository.create();
  const workTree = realPath(repository.workspace);
  const ownFolder = realPath(home);
  const { lastIndex } = repository;
  return repository.withIndex(async (index): Promise<string> => {
    // A link keeps the index's time, by which Git judges its entries. It is safe, since Git never changes one in place.
    if (existsSync(lastIndex)) linkSync(lastIndex, index);
    const [head, scan, known] = await Promise.all([
      headOf(workTree),
      scanWorkspace(repository, workTree, ownFolder),
      // The index is only a cache, so one that a power cut damaged is started afresh.
      repository.list(["ls-files", "-z"], { index }).catch(async (): Promise<string[]> => {
        await repository.git(["read-tree", "--empty"], { index });
        return [];
      }),
    ]);
    const present = new Set(scan.files);
    const gone = known.filter((path) => !present.has(path));
    if (gone.length > 0)
      await repository.git(["update-index", "--force-remove", "-z", "--stdin"], { index, input: zeroEnded(gone) });
    const stamps = await stampsOf(
      workTree,
      scan.skipped.map(([path]) => path),
      (path) => `${workTree}/${readable(path)}` === ownFolder,
    );
    const commit = await captureFiles(repository, index, { ...scan, startedAt, stamps, head });
    if (existsSync(index)) renameSync(index, lastIndex);
    return commit;
  });
}

function headOf(workspace: string): Promise<string> {
  const options = { cwd: workspace, env: { PATH: process.env.PATH, HOME: process.env.HOME } };
  return new Promise((resolve) =>
    execFile("git", ["rev-parse", "--verify", "HEAD"], options, (error, output) => resolve(error ? "" : output.trim())),
  );
}

export async function captureFiles(repository: Repository, index: string, { files, ...notes }: Scan): Promise<string> {
  const options = { index, workTree: repository.workspace, input: zeroEnded(files) };
  await repository.git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], options);
  return commitIndex(repository, index, notes);
}

export async function commitIndex(repository: Repository, index: string, notes: Notes): Promise<string> {
  const tree = (await repository.git(["write-tree"], { index })).trim();
  const input = JSON.stringify(notes).replace(/[\u0080-\u00ff]/g, (byte) => `\\u00${byte.charCodeAt(0).toString(16)}`);
  return (await repository.git(["commit-tree", tree], { input })).trim();
}

export async function notesOf(repository: Repository, commit: string): Promise<Notes> {
  const text = await repository.git(["cat-file", "commit", commit]);
  return JSON.parse(text.slice(text.indexOf("\n\n"))) as Notes;
}

/** Keeps a snapshot for as long as the session that `prefix` stands for. */
export async function retain(repository: Repository, prefix: string, commits: string[]): Promise<void> {
  const input = [...new Set(commits)].map((commit) => `update ${prefix}/${commit} ${commit}\n`).join("");
  await repository.git(["update-ref", "--stdin"], { input });
}
