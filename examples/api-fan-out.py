# Fetches a list, then all of its items at once, and ranks them by one field.
# Input: { "url": a JSON list whose items have a "url", "field": a number in each item }
import asyncio
import json

options = {
    "url": "https://api.github.com/orgs/temporalio/repos?per_page=5",
    "field": "subscribers_count",
    **(input or {}),
}


async def get_json(url):
    response = await web_fetch(url=url)
    if not response["ok"]:
        raise RuntimeError(f"{url} answered {response['status']}")
    return json.loads(response["body"])


items = await asyncio.gather(*[get_json(item["url"]) for item in await get_json(options["url"])])
rows = [{"name": item["name"], "value": item[options["field"]]} for item in items]
sorted(rows, key=lambda row: -row["value"])
