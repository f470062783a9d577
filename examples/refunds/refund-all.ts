// A script such as a model writes. It has a bug: one amount holds a comma.
const returns = await list_returns();
for (let start = 0; start < returns.length; start += 25) {
  const batch = returns.slice(start, start + 25);
  await Promise.all(batch.map(({ order, amount }) => refund({ order, cents: Math.round(Number(amount) * 100) })));
}
return { refunded: returns.length };
