import type { ToolSource } from "../tools/tool.ts";

export function createExtensionSource(): ToolSource {
  return { offer: () => ({ tools: [] }) };
}
