import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone

LINE = re.compile(
    r"""
    ^(?P<host>\S+) \s \[(?P<at>[^]]+)\] \s   # who, and when
    "(?P<verb>[A-Z]+) \s (?P<path>[^ "]+)" \s
    (?P<status>\d{3}) (?:\s(?P<ms>\d+))?$
    """,
    re.VERBOSE,
)
requests = []
with open("access.log") as f:
    for line in f:
        if m := LINE.match(line):
            at = datetime.strptime(m["at"], "%d/%b/%Y:%H:%M:%S %z")
            requests.append({**m.groupdict(), "at": at.astimezone(timezone.utc), "ms": int(m.group("ms") or 0)})
        elif not re.match(r"\s*(#|$)", line):
            print("unread: {!r}".format(line))

statuses = Counter(r["status"] for r in requests)
print(statuses, statuses.most_common(1), statuses["418"], "418" in statuses, statuses.total())
print(sum(r["status"] >= "400" for r in requests), "of", len(requests))
times = defaultdict(list)
for r in requests:
    times[re.sub(r"/\d+", "/:id", r["path"])].append(r["ms"])
for path in sorted(times, key=str.lower):
    ms = sorted(times[path])
    print("{:<12} {:>3} {mean:8.1f} {:>6,}".format(path, len(ms), ms[len(ms) // 2], mean=sum(ms) / len(ms)))
span = max(r["at"] for r in requests) - min(r["at"] for r in requests)
print(span, span / timedelta(hours=1), span // timedelta(minutes=1), requests[0]["at"].isoformat(timespec="minutes"))
print(next((r["path"] for r in requests if r["status"].startswith("5")), None))

words = Counter()
for text in ["the cat and the hat", "The end, and THE rest"]:
    words.update(re.findall(r"[a-z']+", text.lower()))
other = Counter(the=1, dog=2)
print(words + other, words - other, words & other, words | other, sum([words, other], Counter()), sep="\n")
kept = words.copy()
words.subtract(other)
words["new"] += 2
kept += other
print(words, kept["none"], kept, sorted(other.elements()), Counter(), dict(Counter("hello")), type(kept).__name__)

# Long enough that a copy of it in each match would pass the memory limit.
text = "".join(f"é id={n} to={n * 7 % 100 or ''};\n" for n in range(3000))
found = list(re.finditer(r"\bid=(?P<id>\d+) to=(\d+)?(x*)", text))
print(len(found), [(m.span(), m.start(1), m.end(2), m.groups(), m["id"], m.groupdict()) for m in (found[0], found[-1])])
print(re.sub(r"(?<=to=)\d+", lambda m: hex(int(m.group())), text)[-40:], re.split(r"(;)\n", text)[-4:])
print(re.sub(r"(?m)^(\S) (\w+)", r"\2_\1", text)[-30:], re.subn(r"\d+", "#", text, count=2)[0][:40])
