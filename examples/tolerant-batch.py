# Parses many JSON files at once. One that is missing or malformed is reported, and the rest go on.
# Input: { "paths": ["package.json", "missing.json"] }
import json

paths = (input or {}).get("paths", ["package.json", "missing.json"])


async def count_keys(path):
    return len(json.loads(await read_file(path=path)))


keys = {}
failed = {}
for path, outcome in zip(paths, await settle([count_keys(path) for path in paths])):
    if outcome["ok"]:
        keys[path] = outcome["value"]
    else:
        failed[path] = outcome["error"]["message"]
{"keys": keys, "failed": failed}
