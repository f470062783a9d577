import { defineTool } from "eve/tools";
import { z } from "zod";

export default defineTool({
  description: "Pay an order.",
  inputSchema: z.object({ id: z.number(), cents: z.number() }),
  async execute(payment) {
    const response = await fetch(process.env.LEDGER_URL, { method: "POST", body: JSON.stringify(payment) });
    return response.json();
  },
});
