import json
import re
from datetime import date, timedelta
from pathlib import Path

people = json.loads(Path("people.json").read_text(encoding="utf-8-sig"))
teams = {}
for person in people:
    teams.setdefault(person.get("team") or "none", []).append(person)
for team, members in sorted(teams.items()):
    scores = [m["score"] for m in members if m["score"] is not None]
    mean = sum(scores) / len(scores) if scores else float("nan")
    print(f"{team:.<8}{len(members):02d} {mean=:.3} {round(mean, 2)} {min(scores, default=float('inf'))} {scores}")

people.sort(key=lambda p: p["name"].casefold())
people.sort(key=lambda p: (p["score"] is None, -(p["score"] or 0)))
print([p["name"] for p in people], list(dict.fromkeys(tag for p in people for tag in p["tags"])))
print(", ".join(map(str, (p["score"] for p in people))))
print(sorted(["v10", "v9", "V1.2"], key=lambda s: [int(t) if t.isdigit() else t.lower() for t in re.split(r"(\d+)", s)]))


def collect(seen, tags):
    seen |= set(tags)
    seen -= {"b"}


seen = set()
active = 0
for person in people:
    collect(seen, person["tags"])
    active += len(person["tags"]) > 0
    if {"a"} <= set(person["tags"]) and 0 < (person["score"] or 0) <= 3:
        print(person | {"tags": None})
print(sorted(seen), active)

calls = []


def is_large(n):
    calls.append(n)
    return n > 1


print(any(is_large(n) for n in [1, 2, 3]), all(is_large(n) for n in [2, 0, 3]), next(n for n in [0, 5, 6] if is_large(n)), calls)
print(any(10 / x > y for x in [1, 0] for y in [20, 2]), 1 < len(calls) < calls.pop() + 9 != 0, calls)
steps = iter([1, 2, 3])
print(next(steps), [step for step in steps], next(iter(teams)))

grid = [[0] * 2 for _ in range(2)]
row = grid[0]
row += (1, 2)
grid[0] *= 2
grid[1][0] -= 7.5
grid[1][0] %= 2
print(grid, row, list(zip(*grid)))

day = date(2020, 12, 28)
for _ in range(3):
    print(day, day.isocalendar()[1], day.strftime("%a %d %b %Y, %G-W%V %U %W %j %H:%M"), day.toordinal())
    day += timedelta(days=3.5)
