// Appends the numbers from 1 to ledger.txt, one command each. Kill the worker while it runs: none is lost or doubled.
const count = input?.count ?? 20;
await shell({ command: "rm -f ledger.txt" });
for (let n = 1; n <= count; n++) await shell({ command: `echo ${n} >> ledger.txt; sleep 0.5` });
return (await read_file({ path: "ledger.txt" })).trim().split("\n").join(" ");
