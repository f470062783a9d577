# Finds the files that mention a word most, and reads only those. No file's text leaves the script.
# Input: { "pattern": "TODO", "glob": "**/*", "top": 3 }
import asyncio

options = {"pattern": "TODO", "glob": "**/*", "top": 3, **(input or {})}

counts = {}
for match in await grep(pattern=options["pattern"], glob=options["glob"]):
    counts[match["path"]] = counts.get(match["path"], 0) + 1


async def describe(path):
    text = await read_file(path=path)
    return {"path": path, "matches": counts[path], "lines": len(text.rstrip().split("\n"))}


best = sorted(counts, key=lambda path: (-counts[path], path))[: options["top"]]
await asyncio.gather(*[describe(path) for path in best])
