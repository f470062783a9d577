import type { Tool } from "../tool.ts";

export const localTools: Tool[] = [];
