import csv
import json
from collections import Counter, defaultdict
from datetime import datetime

with open("sales.csv", newline="", encoding="utf-8-sig") as f:
    reader = csv.DictReader(f)
    print(reader.fieldnames)
    rows = list(reader)
print(rows)

totals = defaultdict(float)
by_month = defaultdict(lambda: defaultdict(list))
products = defaultdict(Counter)
skipped = 0
for number, row in enumerate(rows, start=2):
    try:
        amount = float(row["amount"].replace(",", "").lstrip("$"))
        day = datetime.strptime(row["date"], "%Y-%m-%d")
    except (ValueError, AttributeError) as error:
        print(f"line {number}: {type(error).__name__}")
        skipped += 1
        continue
    region = row["region"].strip().title()
    totals[region] += amount
    by_month[f"{day:%Y-%m}"][region].append(amount)
    products[region][row["product"]] += 1

print(totals, by_month["2024-01"], dict(products), skipped, sep="\n")
whole = sum(totals.values())
for region, total in sorted(totals.items(), key=lambda pair: (-pair[1], pair[0])):
    print(f"{region:<10}{total:>12,.2f} {total / whole:6.1%} {total:,.0f}", "%-8s|%9.2f" % (region, total))
print(max(totals, key=totals.get), totals["nowhere"], len(totals))
print({month: max(found, key=lambda region: sum(found[region])) for month, found in by_month.items()})
print(json.dumps({"months": by_month, "at": datetime(2024, 1, 2)}, indent=2, sort_keys=True, default=str))

with open("out.csv", "w", newline="", encoding="utf-8") as f:
    writer = csv.DictWriter(f, fieldnames=["region", "product", "note"], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
for options in [{}, {"quoting": csv.QUOTE_ALL}, {"quoting": csv.QUOTE_NONNUMERIC}, {"delimiter": "\t", "lineterminator": "\n"},
                {"quoting": csv.QUOTE_NONE, "escapechar": "\\"}]:
    with open("out.csv", "a", newline="", encoding="utf-8") as f:
        csv.writer(f, **options).writerows([[1, 2.5, 1e-7, True, 'a "b"', "c,d", " e"], []])
with open("out.csv", "a", newline="", encoding="utf-8") as f:
    csv.writer(f).writerows([[""], [None, None], (x * 2 for x in "ab")])
    print("total", whole, sep=";", file=f)
print(open("out.csv", "rb").read())

with open("sales.csv", encoding="utf-8") as f:
    print(repr(next(f)))
    print(sorted(csv.reader(f))[1:3])
with open("sales.csv", encoding="utf-8") as f:
    lines = csv.reader(f)
    header = next(lines)
    print(header, [len(row) for row in lines])

for text, options in [
    ('a, "b,c" ,d', {"skipinitialspace": True}), ('a"b,"c"d,"",', {}), ('"open\nto the end', {}), ("a;'b;c'", {"delimiter": ";", "quotechar": "'"}),
    ('1,"2",3.5', {"quoting": csv.QUOTE_NONNUMERIC}), ('a\\,b,"c\\"d"', {"escapechar": "\\"}), ('"a",b', {"quoting": csv.QUOTE_NONE}),
    ('"a\n\nb",c\r\n\r\n,\r\n', {}), ("a\tb", {"dialect": "excel-tab"}), ("a,b\rc,d\r", {}), ("", {}),
]:
    print(list(csv.reader(text.splitlines(True), **options)))
