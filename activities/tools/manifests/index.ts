import { basename } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import { toolName } from "../../../core/tools.ts";
import { commandBehaviour } from "../processes/command-tool.ts";
import { commandResult } from "../processes/result.ts";
import { type Offer, type SessionContext, toJsonSchema, type Tool, type ToolSource } from "../../engine/tool.ts";
import { type Manifest, readManifests } from "./manifest.ts";
import { type FilledTemplate, fillTemplate } from "./template.ts";

export function createManifestSource(): ToolSource {
  return { offer };
}

async function offer({ settings }: SessionContext): Promise<Offer> {
  const tools: Tool[] = [];
  const missing: Offer["missing"] = [];
  for (const path of new Set(settings.manifests)) {
    const source = `manifest:${basename(path)}`;
    try {
      for (const manifest of await readManifests(path)) {
        const first = tools.find((tool) => toolName(tool) === manifest.name);
        const reason = `${path} declares ${manifest.name}, as ${first?.source} already does. Rename one of them.`;
        if (first) missing.push({ name: source, reason, broken: true });
        else tools.push(toolOf(manifest, source));
      }
    } catch (error) {
      missing.push({ name: source, reason: messageOf(error), broken: true });
    }
  }
  return { tools, missing };
}

function toolOf(manifest: Manifest, source: string): Tool {
  const { name, description, implementation } = manifest;
  return {
    path: [name],
    description,
    source,
    input: inputSchema(manifest),
    output: toJsonSchema(commandResult, "output"),
    attempts: 3,
    exposure: "nested",
    ...commandBehaviour((args: JsonObject) => ({ ...fill(manifest, args), timeoutSeconds: implementation.timeout })),
  };
}

function inputSchema({ parameters }: Manifest): JsonObject {
  const entries = Object.entries(parameters);
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(([key, { required: _, ...schema }]) => [key, schema as JsonObject])),
    required: entries.filter(([, parameter]) => parameter.required).map(([key]) => key),
    additionalProperties: false,
  };
}

function fill({ parameters, template }: Manifest, args: JsonObject): FilledTemplate {
  const values = new Map<string, string>();
  for (const [key, parameter] of Object.entries(parameters)) {
    const value = Object.hasOwn(args, key) ? args[key] : parameter.default;
    if (value !== undefined) values.set(key, typeof value === "string" ? value : JSON.stringify(value));
  }
  return fillTemplate(template, values);
}
