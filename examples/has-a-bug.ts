// Appends five numbers to a file, with a bug at the fourth. The README fixes it and goes on with `amend`.
const items: any[] = ["1", "2", "3", 4, "5"];
for (const n of items) {
  await write_file({ path: "numbers.txt", content: `${n.toUpperCase()} `, append: true });
}
return (await read_file({ path: "numbers.txt" })).trim();
