import csv

years = [2024, 2021, 2023, 2021, 2024, 2022]
print(list(set(years)), set(years), max(set(years), key=years.count))
seen = set()
for number in range(90):
    seen.add((number * 7919) % 1013 * 16 - 3000)
print([number for number in seen], next(iter(seen)), sorted(seen, key=lambda number: number % 3))
for position, month in enumerate({len(word) for word in ["three", "a", "to"]}):
    print(position, month, month in seen)
print(tuple(set([5, -1, 3, -9]) - set([3])), max(set([1]), set([3, 2]), key=len))

with open("access.log") as f:
    while line := f.readline():
        print(len(line), next(f, "end")[:3])
    print(repr(f.readline()))
with open("access.log") as f:
    print(f.readline(), len(f.read()))
rows = csv.reader(open("sales.csv", newline=""))
while (row := next(rows, None)) is not None:
    print(row[:2])
print(list(b for a, b, c in [(1, 2, 3)]), f"{list({n % 5 for n in (9, 7)})}", any(n == 2 for n in set([3, 2])))
