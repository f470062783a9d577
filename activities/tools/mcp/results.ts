import type { CallToolResult, ContentBlock, ReadResourceResult } from "@modelcontextprotocol/client";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../../../core/json.ts";
import { clip } from "../../../core/text.ts";
import type { MediaHandle } from "../../../core/tools.ts";
import { type CallContext, ToolError } from "../../engine/tool.ts";

const MAX_ERROR_CHARACTERS = 8000;

type Saver = Pick<CallContext, "saveMedia">;

function jsonIn(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Servers often pass on the JSON body of an API's error. Its message and code are what a script can use. */
export function serverError(text: string, fallbackCode?: number): ToolError {
  const body = jsonIn(text.replace(/^(MCP error -?\d+: )?(Error: )?/, ""));
  const outer = isJsonObject(body) ? body : {};
  const inner = [outer.error, outer.errors].flat().find(isJsonObject) ?? {};
  const message = [inner.message, outer.message, outer.error_description, outer.detail, outer.error].find(
    (value): value is string => typeof value === "string" && value !== "",
  );
  const label = outer.error === message ? undefined : outer.error;
  const code = [outer.code, inner.code, label, outer.status, outer.statusCode, inner.status].find(
    (value) => typeof value === "string" || typeof value === "number",
  );
  const shown = message ?? (text || "The MCP server reported an error and gave no reason.");
  return new ToolError(clip(shown, MAX_ERROR_CHARACTERS), code ?? fallbackCode);
}

function textOf(blocks: ContentBlock[]): string {
  const texts = blocks.flatMap((block) => {
    if (block.type === "text") return [block.text];
    return block.type === "resource" && "text" in block.resource ? [block.resource.text] : [];
  });
  return texts.join("\n");
}

function binariesOf(blocks: ContentBlock[]): { base64: string; type: string }[] {
  return blocks.flatMap((block) => {
    if (block.type === "image" || block.type === "audio") return [{ base64: block.data, type: block.mimeType }];
    if (block.type !== "resource" || !("blob" in block.resource)) return [];
    return [{ base64: block.resource.blob, type: block.resource.mimeType ?? "application/octet-stream" }];
  });
}

/** Saves each image, sound and blob, and gives the handles with the base64 that they stand for. */
async function saveBinaries(blocks: ContentBlock[], call: Saver): Promise<[string, MediaHandle][]> {
  const saved: [string, MediaHandle][] = [];
  for (const { base64, type } of binariesOf(blocks)) {
    saved.push([base64, await call.saveMedia(Buffer.from(base64, "base64"), type)]);
  }
  return saved;
}

/** Servers repeat their media inside structured content. Each copy is replaced by its handle's id. */
function withoutCopies(structured: Json, saved: [string, MediaHandle][]): Json {
  const handles = new Map<unknown, MediaHandle>(saved);
  return JSON.parse(JSON.stringify(structured, (_key, value: unknown) => handles.get(value)?.media ?? value)) as Json;
}

/** A tool's failure as text, which is JSON when that is all that the server gave. */
export function errorText({ content, structuredContent }: CallToolResult): string {
  const structured = JSON.stringify(structuredContent) ?? "";
  const hasMessage = isJsonObject(structuredContent) && (structuredContent.error ?? structuredContent.message);
  return hasMessage ? structured : textOf(content) || structured;
}

/** What a script gets from a tool. `typed` says that the tool promised structured content. */
export async function toolValue(result: CallToolResult, typed: boolean, call: Saver): Promise<Json> {
  const text = textOf(result.content);
  const saved = await saveBinaries(result.content, call);
  const media = saved.map(([, handle]) => handle);
  let structured = result.structuredContent as Json | undefined;
  if (structured === undefined && typed) structured = jsonIn(text);
  if (structured !== undefined) {
    if (media.length === 0) return structured;
    const data = withoutCopies(structured, saved);
    return isJsonObject(data) && !("media" in data) ? { ...data, media } : { data, media };
  }
  const links = result.content.flatMap((block): JsonObject[] =>
    block.type === "resource_link" ? [{ uri: block.uri, name: block.name }] : [],
  );
  if (links.length > 0) return { text, media, links };
  return media.length > 0 ? { text, media } : text;
}

/** Text as a string, one blob as its handle, and a mixture as an envelope. */
export async function resourceValue({ contents }: ReadResourceResult, call: Saver): Promise<Json> {
  const blocks = contents.map((resource): ContentBlock => ({ type: "resource", resource }));
  const media = (await saveBinaries(blocks, call)).map(([, handle]) => handle);
  if (!media[0]) return textOf(blocks);
  return blocks.length === 1 ? media[0] : { text: textOf(blocks), media };
}
