import { z } from "zod";

export const mcpSettings = {
  mcp_servers: z.record(z.string(), z.unknown()).default({}),
};
