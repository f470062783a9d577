import { messageOf } from "../../../core/errors.ts";
import { isOffline } from "../../../core/host/models/choice.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { hashOf } from "../../../core/host/store/records.ts";
import type { Hash, JsonSchema } from "../../../core/json.ts";
import { type ListedRule, type RuledTool, unfitRules, widen } from "../../../core/policy/fit.ts";
import { decide } from "../../../core/policy/index.ts";
import type { Language } from "../../../core/settings/scripts.ts";
import type { MissingPart } from "../../../core/tool-listing.ts";
import { type FunctionDeclaration, toolName } from "../../../core/tools.ts";
import { loadDialect } from "../../../sandbox/dialects.ts";
import type { Dialect, Surface } from "../../../sandbox/engine.ts";
import { START } from "../../../sandbox/cpython/protocol.ts";
import type { Offer, SessionContext, SlashCommand, Tool, ToolSource } from "../tool.ts";
import { directName, isEnabled, isWithheld, type Placement, placeTool } from "./exposure.ts";
import type { Fitness } from "./fitness.ts";
import { Hooks } from "../extension-hooks.ts";
import { type ScriptFunction, scriptFunctions } from "./script-functions.ts";
import { policyContextOf } from "../policy-context.ts";

export type AnyTool = Tool | ScriptFunction;

interface PlacedTool extends Placement {
  tool: AnyTool;
}

/** The tools of one session in one turn. */
export interface Toolbox {
  context: SessionContext;
  /** What the model writes. */
  language: Language;
  dialect: Dialect;
  /** By `toolName`, sorted. */
  tools: Map<string, PlacedTool>;
  /** By the name that the model calls. */
  direct: Map<string, AnyTool>;
  surface: Surface;
  missing: (MissingPart & { broken?: boolean })[];
  /** Policy rules whose patterns can fit no call of these tools. */
  unfitRules: ListedRule[];
  instructions: string[];
  commands(): Promise<SlashCommand[]>;
  hooks: Hooks;
  /** Set when it belongs to a worker. */
  fitness?: Fitness;
  remarks(): Promise<string[]>;
  /** The checkpoint's `announced`, once it was found to match this toolbox. It saves comparing them at each model call. */
  announcedAs?: Hash;
}

export interface Stock {
  sources: readonly ToolSource[];
  shapes: ReadonlyMap<string, JsonSchema>;
}

export async function buildToolbox(session: SessionContext, { sources, shapes }: Stock): Promise<Toolbox> {
  const { settings, log } = session;
  const offers = await Promise.all(sources.map((source) => offerOf(source, session)));
  const context = { ...session, readable: offers.flatMap((offer) => offer.readable ?? []) };
  const missing: Toolbox["missing"] = offers.flatMap((offer) => offer.missing ?? []);
  const byName = new Map<string, AnyTool>();
  for (const tool of [...scriptFunctions, ...offers.flatMap((offer) => offer.tools)]) {
    const name = toolName(tool);
    const first = byName.get(name);
    if (tool.internal && (isWithheld(tool, context) || !isEnabled(tool, settings))) continue;
    if (isWithheld(tool, context)) {
      missing.push({
        name,
        reason: "it reaches the host, so a session with a user needs it named in the setting `tools`",
        optional: true,
      });
    } else if (!isEnabled(tool, settings)) {
      missing.push({
        name,
        reason: tool.optional ? "optional: name it in the setting `tools`" : "switched off in the configuration",
        optional: Boolean(tool.optional),
      });
    } else if (first) {
      missing.push({
        name,
        reason: `the one from ${tool.source} has the same name as one from ${first.source}`,
        broken: true,
      });
    } else byName.set(name, tool);
  }

  const attach = byName.get("attach_media");
  if (attach && ![...byName.values()].some(({ media }) => media === "handles"))
    byName.set("attach_media", { ...attach, unlisted: true });
  // A remote client leaves the provider to the worker's keys. The planner's tools are then on, for the user's own scripts.
  if (!settings.tools && !isOffline(settings, context.env)) {
    for (const [name, tool] of byName)
      if (tool.optional === "for-planner") byName.set(name, { ...tool, unlisted: true });
  }

  const placed = [...byName]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, tool]): [string, PlacedTool] => [name, { tool, ...placeTool(tool, settings) }]);
  const unfit = unfitRules(settings.policy, [...byName.values()].map(asRuledTool));
  settings.policy = widen(settings.policy, unfit);
  const all = placed.map(([, entry]) => entry);
  const language = languageOfModel(context, byName);
  return {
    context,
    language,
    dialect: await loadDialect(language),
    tools: new Map(placed),
    direct: new Map(all.filter((entry) => entry.direct).map(({ tool }) => [directName(tool), tool])),
    surface: surfaceOf(all, shapes),
    missing,
    unfitRules: unfit,
    instructions: offers.flatMap((offer) => offer.instructions ?? []),
    commands: async () => (await Promise.all(offers.map((offer) => offer.commands?.() ?? []))).flat(),
    hooks: new Hooks(
      offers.flatMap((offer) => offer.hooks ?? []),
      (hook, error) => log.warn({ hook, err: error }, "A hook failed"),
    ),
    remarks: async () =>
      (
        await Promise.all(sources.map(async (source) => (await source.remarks?.(context).catch(() => [])) ?? []))
      ).flat(),
  };
}

/** Where no CPython process may start, the model writes for Monty. It could otherwise call nothing at all. */
function languageOfModel(context: SessionContext, tools: ReadonlyMap<string, AnyTool>): Language {
  const { language } = context.settings;
  if (language !== "cpython") return language;
  const { verdict } = decide({ name: START, effects: ["execute"], subjects: [] }, policyContextOf(context));
  return tools.has(START) && verdict !== "deny" ? language : "python";
}

/** A custom tool has `inspect` too, but only to check its arguments. */
function asRuledTool(tool: AnyTool): RuledTool {
  return { name: toolName(tool), hasSubjects: "inspect" in tool && /^(built-in|manifest:|openapi:)/.test(tool.source) };
}

/** A source that breaks must not take the session's other tools with it. */
async function offerOf(source: ToolSource, context: SessionContext): Promise<Offer> {
  try {
    return await source.offer(context);
  } catch (error) {
    if (error instanceof StoreError) throw error;
    context.log.error({ err: error }, "A tool source failed");
    return { tools: [], missing: [{ name: "A source of tools", reason: messageOf(error), broken: true }] };
  }
}

/** The key of a learned shape. Two servers can share a name, so it covers the declaration too. */
export function shapeKey(tool: FunctionDeclaration): string {
  return hashOf(JSON.stringify([tool.path, tool.description, tool.input]));
}

function surfaceOf(placed: PlacedTool[], shapes: Stock["shapes"]): Surface {
  const functions = placed
    .filter((entry) => entry.nested)
    .map(({ tool: { path, description, input, output, intrinsic } }): FunctionDeclaration => ({
      path,
      description,
      input,
      output,
      intrinsic,
    }));
  const directOnly = placed.filter(({ nested, tool }) => !nested && !tool.internal).map(({ tool }) => directName(tool));
  // Learned shapes are only hints, so they do not change the id.
  const id = hashOf(JSON.stringify([functions, directOnly]));
  if (shapes.size > 0)
    for (const tool of functions) if (tool.output === undefined) tool.learnedOutput = shapes.get(shapeKey(tool));
  return { id, functions, directOnly };
}
