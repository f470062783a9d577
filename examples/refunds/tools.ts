import { defineTool, type ToolContext, TransientError } from "perdure";
import { z } from "zod";

const PAYMENTS_URL = process.env.PAYMENTS_URL ?? "http://127.0.0.1:9000";

/** The token is a secret of the session's user, so every worker calls as that user. */
async function callPayments(path: string, { env, key, signal }: ToolContext, body?: object): Promise<unknown> {
  const response = await fetch(PAYMENTS_URL + path, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${env.PAYMENTS_TOKEN}`, ...(key && { "idempotency-key": key }) },
    body: JSON.stringify(body),
    signal,
  });
  if (response.status === 429)
    throw new TransientError("Too many requests", { beforeEffect: true, retryAfterMs: 1000 });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { code: response.status });
  return response.json();
}

const returns = z.array(z.object({ order: z.string(), amount: z.string() }));

export const listReturns = defineTool({
  name: "list_returns",
  description: "The shop's returned orders.",
  output: returns,
  effects: ["read"],
  run: async (_, context) => returns.parse(await callPayments("/returns", context)),
});

export const refund = defineTool({
  name: "refund",
  description: "Refunds an order.",
  input: z.object({ order: z.string(), cents: z.int().positive() }),
  effects: ["write", "network"],
  key: ({ order }, { user }) => `${user}/refund/${order}`,
  needsApproval: ({ cents }) => cents > 100_000,
  rateLimit: { calls: 50, seconds: 1 },
  // The payment service honours the key, so a call that a crash cut off can be made again.
  recovery: "repeat",
  run: (args, context) => callPayments("/refunds", context, args),
});
