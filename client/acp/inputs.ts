// What an editor sends, in Perdure's terms.

import { fileURLToPath } from "node:url";
import type { ContentBlock, McpServer } from "@agentclientprotocol/sdk";
import type { SettingsInput } from "../../core/settings/index.ts";
import { fileBlock } from "../../core/transcript.ts";
import type { PromptBlock } from "../index.ts";

interface EditorPrompt {
  /** What the person typed, with the paths of the files that they named. */
  words: string;
  attachments: PromptBlock[];
}

/** A link is only named. The model reads it with its tools, under policy. */
export function readBlocks(blocks: ContentBlock[]): EditorPrompt {
  const words: string[] = [];
  const attachments: PromptBlock[] = [];
  const attach = (data: string, mimeType: string): void => {
    if (mimeType.startsWith("audio/")) attachments.push({ type: "audio", data });
    else attachments.push({ type: "image_url", image_url: `data:${mimeType};base64,${data}` });
  };
  for (const block of blocks) {
    if (block.type === "text") words.push(block.text);
    else if (block.type === "resource_link") words.push(placeOf(block.uri));
    else if (block.type !== "resource") attach(block.data, block.mimeType);
    else {
      const { resource } = block;
      const place = placeOf(resource.uri);
      words.push(place);
      if ("text" in resource) attachments.push(fileBlock(place, resource.text));
      else if (resource.mimeType?.match(/^(image|audio)\//)) attach(resource.blob, resource.mimeType);
    }
  }
  const join = (all: string, next: string): string =>
    /\S$/.test(all) && /^\S/.test(next) ? `${all} ${next}` : all + next;
  return { words: words.reduce(join, ""), attachments };
}

/** A file's path, with the lines that the editor put after `#`. Any other address stays as it is. */
function placeOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    return uri;
  }
}

export function mcpSettingsOf(servers: McpServer[]): SettingsInput["mcp_servers"] {
  const named = (pairs: { name: string; value: string }[]): Record<string, string> =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  return Object.fromEntries(
    servers.map((server) => [
      server.name,
      "command" in server
        ? { command: server.command, args: server.args, env: named(server.env) }
        : { type: server.type, url: server.url, headers: named(server.headers) },
    ]),
  );
}
