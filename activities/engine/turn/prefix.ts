import { hashOf } from "../../../core/host/store/records.ts";
import { clip, wellFormed } from "../../../core/text.ts";
import { type FunctionDeclaration, toolName } from "../../../core/tools.ts";
import type { Message, ModelTool } from "../../../core/transcript.ts";
import { modelTools } from "../toolbox/model-tools.ts";
import { instructionsOf, systemPrompt, todayOf } from "../toolbox/system-prompt.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { Step } from "../step/step.ts";

// Thinking signatures and prompt caches bind the system prompt and the tool definitions, so these are frozen when a
// conversation starts. Whatever changes later is told in a message.

interface Prefix {
  system: string;
  tools: ModelTool[];
}

/** Hashes of the functions and instructions that the model was last told of. */
interface Announced {
  surface: string;
  instructions: string;
  /** Format 1 did not record it. */
  today?: string;
  functions: Record<string, string>;
  /** Those of them that the prompt left out. */
  unlisted?: string[];
}

const MAX_NEWS_LENGTH = 8000;

function fingerprint({ description, input, output }: FunctionDeclaration): string {
  return hashOf(JSON.stringify([description, input, output])).slice(0, 12);
}

function announcedOf(toolbox: Toolbox): Announced {
  const functions = toolbox.surface.functions.filter((tool) => !tool.intrinsic);
  return {
    surface: toolbox.surface.id,
    today: todayOf(toolbox),
    instructions: hashOf(instructionsOf(toolbox)),
    functions: Object.fromEntries(functions.map((tool) => [toolName(tool), fingerprint(tool)])),
    unlisted: functions.map(toolName).filter((name) => toolbox.tools.get(name)?.tool.unlisted),
  };
}

export async function loadPrefix(step: Step): Promise<Prefix> {
  const { checkpoint } = step;
  if (checkpoint.prefix) return step.get<Prefix>(checkpoint.prefix);
  const toolbox = await step.toolbox();
  const prefix: Prefix = {
    system: wellFormed(systemPrompt(toolbox, (text) => step.warn(text))),
    tools: modelTools(toolbox),
  };
  checkpoint.prefix = step.put(prefix);
  checkpoint.announced = step.put(announcedOf(toolbox));
  return prefix;
}

/** A provider may refuse a frozen tool that has since been corrected or removed. True if the next request will differ. */
export async function thawPrefixIfStale(step: Step): Promise<boolean> {
  const { checkpoint } = step;
  if (!checkpoint.prefix || step.turn.phase.kind !== "model") return false;
  const { tools } = await step.get<Prefix>(checkpoint.prefix);
  if (JSON.stringify(tools) === JSON.stringify(modelTools(await step.toolbox()))) return false;
  checkpoint.prefix = checkpoint.announced = undefined;
  return true;
}

/** Appends, and returns, a message on what has changed since the model was last told. */
export async function announceChanges(step: Step): Promise<Message[]> {
  const { checkpoint } = step;
  const toolbox = await step.toolbox();
  const checked = `${checkpoint.announced} ${todayOf(toolbox)}`;
  if (!checkpoint.announced || toolbox.announcedAs === checked) return [];
  const before = await step.get<Announced>(checkpoint.announced);
  const now = announcedOf(toolbox);
  const { functions } = toolbox.surface;
  const isNews = (name: string): boolean =>
    now.functions[name] !== before.functions[name] ||
    (!!before.unlisted?.includes(name) && now.unlisted?.includes(name) === false);
  const changed = functions.filter((tool) => isNews(toolName(tool)));
  const gone = Object.keys(before.functions).filter((name) => !Object.hasOwn(now.functions, name));
  if (gone.length > 0) await toolbox.fitness?.requireTools((name) => gone.includes(name));

  const news = [
    now.today !== before.today && `Today: ${now.today}.`,
    gone.length > 0 && `These functions are no longer available: ${clip(gone.join(", "), MAX_NEWS_LENGTH / 4)}`,
    changed.length > 0 && `New or changed functions:\n${describe(changed, toolbox)}`,
    now.instructions !== before.instructions &&
      `Your additional instructions are now:\n${instructionsOf(toolbox) || "(none)"}`,
  ].filter(Boolean);
  if (news.length === 0) {
    toolbox.announcedAs = checked;
    return [];
  }
  checkpoint.announced = step.put(now);
  return [step.tellModel(wellFormed(news.join("\n\n")))];
}

function describe(tools: FunctionDeclaration[], { dialect, surface }: Toolbox): string {
  const stubs = dialect.stubs(tools, surface.functions);
  if (stubs.length <= MAX_NEWS_LENGTH) return stubs;
  return `${tools.length} of them, too many to list. Find them with the function search_tools, which takes a query.`;
}
