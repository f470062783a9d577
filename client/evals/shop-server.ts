// The agent suite's MCP server, over stdio: a made-up shop with orders and pictures. It changes nothing.
import { createInterface } from "node:readline";
import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import type { Json, JsonObject } from "../../core/json.ts";

const CITIES = ["Lisbon", "Oslo", "Quito"];
const PRICES = { lamp: 24, kettle: 39, chair: 85, mug: 7, rug: 120 };
const PRODUCTS = Object.keys(PRICES);
const CUSTOMERS = Array.from({ length: 12 }, (_, index) => ({ id: `c${index + 1}`, city: CITIES[index % 3]! }));
const ORDERS = Array.from({ length: 60 }, (_, index) => ({
  id: 1001 + index,
  customer: CUSTOMERS[(index * 7) % 12]!.id,
  product: PRODUCTS[index % 5]!,
  quantity: 1 + (index % 4),
  status: index % 7 === 0 ? "cancelled" : "shipped",
}));
const BANNER = { uri: "shop://banner", name: "banner", mimeType: "image/png" };

/** A square of one colour, so that only a model that sees it can name the colour. */
async function square(background: string): Promise<string> {
  const { default: sharp } = await import("sharp");
  const image = sharp({ create: { width: 64, height: 64, channels: 3, background } });
  return (await image.png().toBuffer()).toString("base64");
}

const text = (words: string): JsonObject => ({ type: "text", text: words });
const image = async (colour: string): Promise<JsonObject> => ({
  type: "image",
  mimeType: "image/png",
  data: await square(colour),
});

interface ShopTool {
  description: string;
  input?: z.ZodType;
  output?: z.ZodType;
  call(args: JsonObject): Promise<JsonObject>;
}

function listing(description: string, key: string, rows: Record<string, string | number>[]): ShopTool {
  const fields = Object.entries(rows[0]!).map(([name, value]) => [
    name,
    typeof value === "number" ? z.number() : z.string(),
  ]);
  const data = { [key]: rows };
  return {
    description,
    output: z.object({ [key]: z.array(z.object(Object.fromEntries(fields))) }),
    call: async () => ({ content: [text(JSON.stringify(data))], structuredContent: data }),
  };
}

const TOOLS: Record<string, ShopTool> = {
  list_customers: listing("Lists all customers.", "customers", CUSTOMERS),
  list_orders: listing('Lists all orders. A status is "shipped" or "cancelled".', "orders", ORDERS),
  list_prices: listing(
    "Lists the price of one of each product.",
    "prices",
    Object.entries(PRICES).map(([product, dollars]) => ({ product, dollars })),
  ),
  get_logo: {
    description: "Gives the shop's logo, as an image.",
    call: async () => ({ content: [await image("purple")] }),
  },
  get_product_photos: {
    description: "Gives several images, and a text that says what each shows.",
    call: async () => ({
      content: [text("In order: lamp, kettle, chair."), ...(await Promise.all(["red", "green", "blue"].map(image)))],
    }),
  },
  get_paint_sample: {
    description: "Gives a paint sample, as an image.",
    input: z.object({ number: z.number() }),
    call: async ({ number }) => ({ content: [await image(number === 7 ? "yellow" : "gray")] }),
  },
};

const request = z.object({
  id: z.union([z.string(), z.number()]).optional(),
  method: z.string(),
  params: z
    .object({ name: z.string(), uri: z.string(), arguments: z.record(z.string(), z.json()) })
    .partial()
    .default({}),
});

async function resultOf({ method, params }: z.output<typeof request>): Promise<unknown> {
  switch (method) {
    case "initialize":
      return {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {}, resources: {} },
        serverInfo: { name: "shop", version: "1" },
      };
    case "ping":
      return {};
    case "tools/list": {
      const tools = Object.entries(TOOLS).map(([name, { description, input = z.object({}), output }]) => ({
        name,
        description,
        inputSchema: z.toJSONSchema(input),
        outputSchema: output && z.toJSONSchema(output),
        annotations: { readOnlyHint: true },
      }));
      return { tools };
    }
    case "tools/call":
      if (!Object.hasOwn(TOOLS, params.name ?? "")) throw new Error(`There is no tool ${params.name}.`);
      return TOOLS[params.name!]!.call(params.arguments ?? {});
    case "resources/list":
      return { resources: [BANNER] };
    case "resources/templates/list":
      return { resourceTemplates: [] };
    case "resources/read":
      if (params.uri !== BANNER.uri) throw new Error(`There is no resource ${params.uri}.`);
      return { contents: [{ ...BANNER, blob: await square("darkorange") }] };
    default:
      return undefined;
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const message = request.safeParse(JSON.parse(line) as Json).data;
  if (message?.id === undefined) continue;
  const outcome = await resultOf(message).then(
    (result) => (result ? { result } : { error: { code: -32601, message: "Method not found" } }),
    (error: unknown) => ({ error: { code: -32602, message: messageOf(error) } }),
  );
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id: message.id, ...outcome })}\n`);
}
