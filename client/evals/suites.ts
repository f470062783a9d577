import { builtFile } from "../../core/host/paths.ts";
import type { SettingsInput } from "../../core/settings/index.ts";
import type { GoldCall, Task } from "./tasks.ts";

// The gold data is model-labelled.

export type SuiteName = "tools" | "agent";

export const BUNDLED_FAULTS = { rate: 0.15, seed: 1 } as const;

type Row = [id: string, prompt: string, answer: Task["answer"], ...calls: GoldCall[]];

const calculate = (expression: string): GoldCall => ({ tool: "calculator", args: { expression } });
const convert = (value: number, from: string, to: string): GoldCall => ({
  tool: "unit_convert",
  args: { value, from, to },
});
const search = (query: string): GoldCall => ({ tool: "local_search", args: { query } });
const now = (timezone: string): GoldCall => ({ tool: "now", args: { timezone } });

// prettier-ignore
const TOOL_TASKS: Row[] = [
  ["precedence", "What is 17 + 19 * 4?", 93, calculate("17 + 19 * 4")],
  ["parentheses", "Work out (1,250 - 350) / 12", 75, calculate("(1250 - 350) / 12")],
  ["number-words", "What is two hundred and six times eleven?", 2266, calculate("206 * 11")],
  ["percent", "What is 35% of 840?", 294, calculate("0.35 * 840")],
  ["discount", "What is 15% off 120?", 102, calculate("120 * 0.85")],
  ["root-and-power", "What is the square root of 625 plus 2 to the power of 5?", 57, calculate("sqrt(625) + 2^5")],
  ["average", "Find the average of 12, 19 and 44", 25, calculate("(12 + 19 + 44) / 3")],
  ["length", "Convert 26 miles to kilometres", "41.84 km", convert(26, "miles", "km")],
  ["mass", "How many ounces are in 3.5 pounds?", "56 oz", convert(3.5, "lb", "oz")],
  ["temperature", "What is 98.6 degrees Fahrenheit in Celsius?", "37 °C", convert(98.6, "F", "C")],
  ["below-zero", "Convert -15 °C to kelvin", "258.15 K", convert(-15, "C", "K")],
  ["capital", "What is the capital of Australia?", "Canberra", search("capital Australia")],
  ["speed", "Look up the speed of light", 299_792_458, search("speed of light")],
  ["clock", "What time is it in Tokyo?", "Asia/Tokyo", now("Asia/Tokyo")],
  ["offset", "What is the UTC offset in Kolkata right now?", "+05:30", now("Asia/Kolkata")],
  ["percent-then-convert", "What is 12% of 3 miles in km?", "0.579 km", calculate("0.12 * 3"), convert(0.36, "mi", "km")],
  ["convert-then-divide", "Convert 2 kg to grams, then divide by 16", "125 g", convert(2, "kg", "g"), calculate("2000 / 16")],
  ["mixed-units", "What is 2 km plus 750 m?", "2.75 km", convert(750, "m", "km"), calculate("2 + 0.75")],
  ["search-then-convert", "How tall is Mount Everest in feet?", "29,032 feet", search("Everest"), convert(8849, "m", "ft")],
  ["two-searches", "What is the height of Everest minus the height of K2?", "238 m", search("Everest"), search("K2"), calculate("8849 - 8611")],
  ["half-marathon", "What is half of the length of a marathon in miles?", "13.11 miles", search("marathon"), calculate("42.195 / 2"), convert(21.0975, "km", "mi")],
  ["boiling", "Look up the boiling point of water, convert it to Fahrenheit, then subtract 50", "162 °F", search("boiling point"), convert(100, "C", "F"), calculate("212 - 50")],
  ["elephants", "What is 3 times the weight of an African elephant in tonnes?", "18 tonnes", search("elephant"), calculate("3 * 6000"), convert(18_000, "kg", "t")],
  ["clock-and-chain", "What time is it in Paris? And what is 10% of the length of the Nile in miles?", "413.2 miles", now("Europe/Paris"), search("Nile"), calculate("6650 / 10"), convert(665, "km", "mi")],
];

const shop = (name: string, args?: GoldCall["args"]): GoldCall => ({ tool: `mcp.shop.${name}`, args });
const ATTACH: GoldCall = { tool: "attach_media" };

// prettier-ignore
const AGENT_TASKS: Row[] = [
  ["order-total", "In the shop, what do the shipped orders of all customers in Lisbon come to, in dollars?", 2393, shop("list_customers"), shop("list_orders"), shop("list_prices")],
  ["tool-image", "What colour is the shop's logo? Answer in one word.", "purple", shop("get_logo")],
  ["one-of-several", "Get the shop's product photos and look only at the kettle's. What colour is it? Answer in one word.", "green", shop("get_product_photos")],
  ["image-resource", "What colour is the image in the shop's resource shop://banner? Answer in one word.", "orange", { tool: "get_resource", args: { uri: "shop://banner" } }],
  ["attach-media", "Get the shop's paint sample 7 and view it with attach_media. What colour is it? Answer in one word.", "yellow", shop("get_paint_sample", { number: 7 }), ATTACH],
  ["subagents", "Have one subagent count the shop's customers and another count its orders. Reply with the sum of the two counts.", 72, { tool: "subagent" }, { tool: "subagent" }, shop("list_customers"), shop("list_orders")],
  ["slash-command", "Run the slash command /status, and reply with the state that it gives for this session.", "running", { tool: "slash_command", args: { command: "/status" } }],
];

/** `tools` is for the four local tools, and has faults injected. `agent` needs a model that sees images. */
export function bundledTasks(suite: SuiteName = "tools"): Task[] {
  const server = {
    command: process.execPath,
    args: [builtFile("client/evals/shop-server.js")],
    trust_hints: true,
    shared: true,
  };
  const settings: SettingsInput =
    suite === "tools" ? { inject_faults: BUNDLED_FAULTS } : { mcp_servers: { shop: server } };
  const rows = suite === "tools" ? TOOL_TASKS : AGENT_TASKS;
  return rows.map(([id, prompt, answer, ...calls]) => ({ id, prompt, calls, answer, settings }));
}
