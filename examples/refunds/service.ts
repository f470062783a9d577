// One copy of the refunds service: a worker with the tools, and the HTTP API in front of it. See docs/refunds.md.
import { serve } from "@hono/node-server";
import { createHandler, type SignedInUser } from "perdure/http";
import { startWorker } from "perdure/worker";
import { listReturns, refund } from "./tools.ts";

/** Stands in for your own sign-in and vault. */
const ACCOUNTS = new Map<string, SignedInUser>([
  ["Bearer north", { user: "north", secrets: { PAYMENTS_TOKEN: "north-token" } }],
  ["Bearer south", { user: "south", secrets: { PAYMENTS_TOKEN: "south-token" } }],
  ["Bearer finance", { user: "finance", roles: ["approver"] }],
]);

const worker = await startWorker({ name: "refunds", tools: [listReturns, refund] });
const handler = await createHandler(worker.client, {
  authenticate: (request) => ACCOUNTS.get(request.headers.get("authorization") ?? ""),
});
serve({ fetch: handler, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 8080) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
);
