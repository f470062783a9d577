// An MCP server with 10,000 made-up orders, which it gives out a page at a time.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const REGIONS = ["north", "east", "south", "west"];
const PAGE_SIZE = 1000;
const ORDERS = Array.from({ length: 10_000 }, (_, id) => ({
  id,
  region: REGIONS[id % 4],
  cents: 500 + ((id * 37) % 1000) * (1 + (id % 4)),
}));

serveStdio(() => {
  const server = new McpServer({ name: "sales", version: "1.0.0" });
  server.registerTool(
    "list_orders",
    {
      description: "List orders, a page at a time.",
      inputSchema: z.object({ page: z.int().min(1).describe("from 1") }),
      outputSchema: z.object({
        orders: z.array(z.object({ id: z.int(), region: z.string(), cents: z.int() })),
        next_page: z.int().nullable(),
      }),
      annotations: { readOnlyHint: true },
    },
    ({ page }) => {
      const end = page * PAGE_SIZE;
      const result = { orders: ORDERS.slice(end - PAGE_SIZE, end), next_page: end < ORDERS.length ? page + 1 : null };
      return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
    },
  );
  return server;
});
