// Finds the files that mention a word most, and reads only those. No file's text leaves the script.
// Input: { "pattern": "TODO", "glob": "**/*", "top": 3 }
const { pattern = "TODO", glob: files = "**/*", top = 3 } = input ?? {};

const counts = new Map<string, number>();
for (const { path } of await grep({ pattern, glob: files })) counts.set(path, (counts.get(path) ?? 0) + 1);

const best = [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)).slice(0, top);
return await Promise.all(
  best.map(async ([path, matches]) => {
    const text = await read_file({ path });
    return { path, matches, lines: text.trimEnd().split("\n").length };
  }),
);
