// A stand-in for a payment service. It knows two shops by their tokens, honours idempotency keys, and takes 50 refunds a second.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const SHOPS = new Map([
  ["Bearer north-token", "north"],
  ["Bearer south-token", "south"],
]);
const PER_SECOND = 50;

const refunds = new Map<string, { id: string; shop: string; order: string; cents: number }>();
let arrivals: number[] = [];

/** One amount in each shop is large, and written with a comma. */
function returnsOf(shop: string): { order: string; amount: string }[] {
  return Array.from({ length: 250 }, (_, n) => ({
    order: `${shop}-${n + 1}`,
    amount: n === 199 ? "1,200.00" : `${10 + (n % 40)}.50`,
  }));
}

const server = createServer(async (request, response) => {
  const send = (status: number, body: unknown): void => void response.writeHead(status).end(JSON.stringify(body));
  if (request.url === "/paid") return send(200, [...refunds.values()]);
  const shop = SHOPS.get(request.headers.authorization ?? "");
  if (!shop) return send(401, "Unknown token");
  if (request.method === "GET") return send(200, returnsOf(shop));

  arrivals = arrivals.filter((time) => time > Date.now() - 1000);
  if (arrivals.length >= PER_SECOND) return send(429, "Too many requests");
  arrivals.push(Date.now());
  const body = await json(request).catch(() => undefined);
  if (!body) return send(400, "Not JSON");
  const key = String(request.headers["idempotency-key"] ?? refunds.size);
  if (!refunds.has(key))
    refunds.set(key, { id: `re_${refunds.size + 1}`, shop, ...(body as { order: string; cents: number }) });
  send(200, refunds.get(key));
});

server.listen(Number(process.env.PORT ?? 9000), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
