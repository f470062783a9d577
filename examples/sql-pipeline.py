# Loads orders into the session's database, totals them there, and writes a report.
# Input: { "orders": [{ "customer": "north", "amount": 120 }], "report": "out/totals.md" }
import json

SAMPLE = [
    {"customer": "north", "amount": 120},
    {"customer": "south", "amount": 80},
    {"customer": "north", "amount": 45},
]
options = {"orders": SAMPLE, "report": "out/totals.md", **(input or {})}

await sql(query="CREATE TABLE orders (customer TEXT, amount REAL)")
await sql(
    query="INSERT INTO orders SELECT value ->> 'customer', value ->> 'amount' FROM json_each(?)",
    params=[json.dumps(options["orders"])],
)
totals = await sql(query="SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer ORDER BY total DESC")

with open(options["report"], "w") as report:
    for row in totals:
        report.write(f"- {row['customer']}: {row['total']:.2f}\n")
totals
