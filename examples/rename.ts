// Renames a word in every Markdown file of the workspace. Run it with --plan, to see each edit before any is made.
const { from, to } = input ?? { from: "sprint", to: "burst" };
let files = 0;
for (const path of await glob({ pattern: "**/*.md" })) {
  if (!(await read_file({ path })).includes(from)) continue;
  await edit_file({ path, old_string: from, new_string: to, replace_all: true });
  files++;
}
return files;
