// The one job that every system runs: as a function for those that run code, and as source for those that run scripts.

/** The order halfway has a thousands separator, which only the fixed code can read. */
export const ORDERS = Array.from({ length: 200 }, (_, id) => ({ id, amount: id === 100 ? "1,250" : `${100 + id}` }));

/** `pay` gives "uncertain" if it cannot tell whether it paid. The result is the ids of those orders. */
export async function payAll(pay, { fixed }) {
  const uncertain = [];
  for (const { id, amount } of ORDERS) {
    const cents = JSON.parse(fixed ? amount.replaceAll(",", "") : amount);
    if ((await pay({ id, cents })) === "uncertain") uncertain.push(id);
  }
  return uncertain;
}

/** The same loop. An error whose text has `doubt` in it is the system's report of an uncertain call. */
export function scriptOfJob({ pay, doubt, fixed, orders = ORDERS }) {
  return `const uncertain = [];
for (const { id, amount } of ${JSON.stringify(orders)}) {
  const cents = JSON.parse(${fixed ? 'amount.replaceAll(",", "")' : "amount"});
  try {
    await ${pay}({ id, cents });
  } catch (error) {
    if (!String(error).includes(${JSON.stringify(doubt)})) throw error;
    uncertain.push(id);
  }
}
return uncertain;`;
}

/** The effect. The ledger takes every payment that it is sent, however often. */
export async function sendPayment(payment) {
  const response = await fetch(process.env.LEDGER_URL, { method: "POST", body: JSON.stringify(payment) });
  return response.json();
}

/**
 * At most once, built by hand from a peer's ordinary steps: a first step records which run of the code is about to pay.
 * A later run replays that record, finds another's mark in it, and does not pay.
 */
export function withOwnClaim(step) {
  const mark = crypto.randomUUID();
  return async (payment) => {
    const claimant = await step("claim", async () => mark);
    return step("pay", async () => (claimant === mark ? sendPayment(payment) : "uncertain"));
  };
}
