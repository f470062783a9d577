// Parses many JSON files at once. One that is missing or malformed is reported, and the rest go on.
// Input: { "paths": ["package.json", "missing.json"] }
const { paths = ["package.json", "missing.json"] }: { paths?: string[] } = input ?? {};

async function countKeys(path: string) {
  return Object.keys(JSON.parse(await read_file({ path }))).length;
}

const keys: Record<string, number> = {};
const failed: Record<string, string> = {};
for (const [index, outcome] of (await settle(paths.map(countKeys))).entries()) {
  if (outcome.ok) keys[paths[index]] = outcome.value;
  else failed[paths[index]] = outcome.error.message;
}
return { keys, failed };
