// Loads orders into the session's database, totals them there, and writes a report.
// Input: { "orders": [{ "customer": "north", "amount": 120 }], "report": "out/totals.md" }
const SAMPLE = [
  { customer: "north", amount: 120 },
  { customer: "south", amount: 80 },
  { customer: "north", amount: 45 },
];
const { orders = SAMPLE, report = "out/totals.md" } = input ?? {};

await sql({ query: "CREATE TABLE orders (customer TEXT, amount REAL)" });
await sql({
  query: "INSERT INTO orders SELECT value ->> 'customer', value ->> 'amount' FROM json_each(?)",
  params: [JSON.stringify(orders)],
});
const totals = await sql({
  query: "SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer ORDER BY total DESC",
});

await write_file({
  path: report,
  content: totals.map((row) => `- ${row.customer}: ${row.total.toFixed(2)}\n`).join(""),
});
return totals;
